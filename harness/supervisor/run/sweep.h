#pragma once

#include <functional>
#include <set>
#include <string>

#include "harness/supervisor/plan/plan.h"
#include "harness/supervisor/results/run_folder.h"

namespace jagbench {

/// Told before each problem, and at the end, how many of the cells that were missing are done.
using SweepObserver = std::function<void(size_t done, size_t total, const std::string& next)>;

/// Runs the cells of `plan` whose ids are not `finished`, appending each problem's as it ends.
void run_sweep(const Catalog& catalog, const Spec& spec, const Plan& plan,
               const std::set<std::string>& finished, RunFolder& folder,
               const SweepObserver& observer);

}  // namespace jagbench

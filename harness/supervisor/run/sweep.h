#pragma once

#include <functional>
#include <set>
#include <string>

#include <optional>
#include <vector>
#include "harness/supervisor/plan/plan.h"
#include "harness/supervisor/results/run_folder.h"

namespace jagbench {

/// Told before each problem, and at the end, how many of the cells that were missing are done.
using SweepObserver = std::function<void(size_t done, size_t total, const std::string& next)>;

/// Runs the cells of `plan` whose ids are not `finished`, appending each problem's as it ends.
void run_sweep(const Catalog& catalog, const Settings& settings, const Plan& plan,
               const std::set<std::string>& finished, RunFolder& folder,
               const SweepObserver& observer);

/// What a sweep would do with a cell.
struct Preview {
  /// It has a reason only if it would not be measured.
  Result cell;
  double seconds = 0;
  /// Empty if its worker fails, as it does for a GPU that is not here.
  std::optional<int64_t> peak_bytes;
};

/// It allocates and times nothing.
std::vector<Preview> preview_sweep(const Catalog& catalog, const Settings& settings,
                                   const Plan& plan, const SweepObserver& observer);

}  // namespace jagbench

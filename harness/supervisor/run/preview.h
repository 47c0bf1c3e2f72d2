#pragma once

#include <vector>

#include "harness/supervisor/plan/plan.h"
#include "harness/supervisor/run/sweep.h"

namespace jagbench {

/// For each cell, what defines it and its batch, with "estimated_seconds", "peak_bytes", and the
/// "reason" why it would not be measured. It allocates and times nothing.
std::vector<Json> preview_sweep(const Catalog& catalog, const Spec& spec, const Plan& plan,
                                const SweepObserver& observer);

}  // namespace jagbench

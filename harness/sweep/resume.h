#pragma once

#include <set>
#include <string>

#include "harness/results/run_folder.h"
#include "harness/sweep/plan.h"

namespace jagbench {

/// Readies a folder for the sweep that `header` describes, and returns the ids of the cells that
/// stand. The others are taken out of it: with `retry_failed` those that may do better, and all of
/// a problem that this host would otherwise finish for another. Refuses, touching nothing, a change
/// of a limit that has stopped a cell.
std::set<std::string> resume_run(RunFolder& folder, const Plan& plan, const Json& header,
                                 bool retry_failed);

}  // namespace jagbench

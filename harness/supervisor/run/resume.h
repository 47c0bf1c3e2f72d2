#pragma once

#include <set>
#include <string>

#include "harness/supervisor/plan/plan.h"
#include "harness/supervisor/results/run_folder.h"

namespace jagbench {

/// A limit may change until it has stopped a cell, which would then stand as if the new one had.
/// `result` is in `folder`, and was measured under `stored`.
void require_same_limits(const std::filesystem::path& folder, const Settings& stored,
                         const Settings& asked, const Result& result);

/// Readies a folder for the sweep that `header` describes, and returns the ids of the cells that
/// stand. The others are taken out of it: with `retry_failed` those that may do better, and all but
/// the wrong ones of a problem that this host would otherwise finish for another. Refuses, touching
/// nothing, a change of a limit that has stopped a cell.
std::set<std::string> resume_run(RunFolder& folder, const Plan& plan, const Json& header,
                                 bool retry_failed);

}  // namespace jagbench

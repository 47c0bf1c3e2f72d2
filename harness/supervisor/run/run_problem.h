#pragma once

#include <vector>

#include "harness/supervisor/run/conversation.h"

namespace jagbench {

/// Checks, times and checks again those of one problem's cells that have not ended, and ends them
/// all. A backend that crashes or hangs costs only its own cell: the others start over in new
/// workers. A caller that is short of time can lend workers that outlive the call. The oracle then
/// computes a small share of the output, the audit is brief, and there are no ceilings.
void run_problem(const Catalog& catalog, const ProblemSetup& setup, const Problem& problem,
                 const Settings& settings, std::vector<Cell>& cells, Workers* lent = nullptr);

}  // namespace jagbench

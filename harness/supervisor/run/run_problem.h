#pragma once

#include <vector>

#include "harness/supervisor/run/requests.h"
#include "harness/supervisor/workers/workers.h"

namespace jagbench {

/// Checks, times and checks again each of one problem's cells, in a worker for each host, and ends
/// them all. A backend that crashes or hangs costs only its own cell: the others start over in new
/// workers.
void run_problem(const Catalog& catalog, const ProblemSetup& setup, const Problem& problem,
                 const Limits& limits, std::vector<Cell>& cells);

/// The same for a caller that is short of time: in workers that outlive it, with the oracle on a
/// small share of the output, and with no ceilings.
void run_brief_contest(const Catalog& catalog, const ProblemSetup& setup, const Problem& problem,
                       const Limits& limits, Workers& workers, std::vector<Cell>& cells);

}  // namespace jagbench

#pragma once

#include "harness/supervisor/results/run_folder.h"

namespace jagbench {

/// Prints the run's cells and their counts, in memory that does not grow with a large run. Returns
/// the exit status. Refuses if nothing was measured, or in a whole run if nothing of a plug-in was.
int summarise_run(const RunFolder& folder, bool as_json);

}  // namespace jagbench

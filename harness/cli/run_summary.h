#pragma once

#include "harness/results/run_folder.h"

namespace jagbench {

/// Prints the run's cells and their counts, in memory that does not grow with a large run. Returns
/// the exit status, or refuses if nothing was measured.
int summarise_run(const RunFolder& folder, bool as_json);

}  // namespace jagbench

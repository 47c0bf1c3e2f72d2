#pragma once

#include <string>
#include <vector>
#include "harness/supervisor/results/stored_run.h"

namespace jagbench {

/// A run's cells for the terminal: a line a cell if there are few problems, else a line a problem.
std::string sweep_table(const std::vector<StoredResult>& results, const std::string& baseline);

}  // namespace jagbench

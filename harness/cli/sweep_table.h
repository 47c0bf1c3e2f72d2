#pragma once

#include <string>
#include <vector>

#include "harness/model/text/json_fwd.h"

namespace jagbench {

/// A run's cells for the terminal: a line a cell if there are few problems, else a line a problem.
std::string sweep_table(std::vector<Json> records, const std::string& baseline);

}  // namespace jagbench

#pragma once

#include <string>
#include <vector>

#include "harness/model/text/json_fwd.h"

namespace jagbench {

/// The cells of `preview_sweep`, and their totals.
Json preview_json(std::vector<Json> cells);
std::string preview_text(std::vector<Json> cells);

}  // namespace jagbench

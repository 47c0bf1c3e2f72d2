#pragma once

#include <string>
#include <vector>
#include "harness/supervisor/run/sweep.h"

namespace jagbench {

/// The cells of `preview_sweep`, and their totals.
Json preview_json(const std::vector<Preview>& previews);
std::string preview_text(const std::vector<Preview>& previews);

}  // namespace jagbench

#pragma once

#include <string>

#include "harness/model/text/json.h"

namespace jagbench {

/// What `advise --json` prints, as a few sentences and a table.
std::string advice_text(const Json& advice);

}  // namespace jagbench

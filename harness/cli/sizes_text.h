#pragma once

#include <string>

#include "harness/model/text/json_fwd.h"

namespace jagbench {

/// What `jagbench sizes` prints, from what it would print with --json.
std::string sizes_text(const Json& summary);

}  // namespace jagbench

#pragma once

#include "harness/model/text/json.h"
#include "impl/backends/backend.h"

namespace jagbench {

/// The backend that the hosting interpreter describes so.
Backend python_backend(const Json& description);

}  // namespace jagbench

#pragma once

#include "harness/model/catalog.h"
#include "harness/model/text/json_fwd.h"

namespace jagbench {

/// The "dtypes" in which the backend takes a small, usual call of the op, and whether it has the
/// "backward" pass. Null if there are none.
Json support_of(const Catalog& catalog, const Backend& backend, const Op& op, Device device);

}  // namespace jagbench

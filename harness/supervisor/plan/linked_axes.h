#pragma once

#include <set>
#include <string>
#include <vector>

#include "harness/model/text/json_fwd.h"

namespace jagbench {

/// `grid` once for each step of its ties and of `top`'s, with one value for each tied axis. Both
/// are objects as the user wrote them, since parsing an axis drops the values that repeat.
/// Those axes go into `tied`, which starts empty.
std::vector<Json> untied(const Json& top, const Json& grid, std::set<std::string>& tied);

}  // namespace jagbench

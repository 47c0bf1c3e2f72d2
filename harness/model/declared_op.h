#pragma once

#include <functional>

#include "harness/model/catalog.h"
#include "harness/model/text/json.h"

namespace jagbench {

/// Puts a request to the interpreter that has the plug-in loaded, here or in a worker.
using AskPython = std::function<Json(const Json& request)>;

/// Adds the op that a Python plug-in declares, in place of any built-in op of its name. The
/// reference that it returns has no oracles yet, since only a worker needs them.
Reference& add_declared_op(Catalog& catalog, const std::string& plugin, const Json& declaration,
                           const AskPython& ask);

}  // namespace jagbench

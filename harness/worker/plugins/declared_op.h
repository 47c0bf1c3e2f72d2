#pragma once

#include <functional>

#include "harness/model/catalog.h"
#include "harness/model/text/json_fwd.h"

namespace jagbench {

/// Puts a request to the interpreter that has the plug-in loaded, here or in a worker.
using AskPython = std::function<Json(const Json& request)>;

/// Adds the op that a Python plug-in declares, and its reference. Only with `judges` does the
/// oracle call the plug-in's, which takes a hosting interpreter. Without, it accepts anything: a
/// supervisor reads and shrinks cases, and leaves every verdict to a worker.
void add_declared_op(Catalog& catalog, const std::string& plugin, const Json& declaration,
                     const AskPython& ask, bool judges);

}  // namespace jagbench

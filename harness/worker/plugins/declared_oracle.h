#pragma once

#include "harness/model/text/json.h"
#include "suites/reference/reference.h"

namespace jagbench {

/// Gives the reference of a plug-in's op its oracles, which call the interpreter that hosts this
/// worker.
void add_declared_oracles(Reference& reference, const Json& declaration);

}  // namespace jagbench

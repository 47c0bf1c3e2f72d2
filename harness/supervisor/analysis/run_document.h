#pragma once

#include "harness/model/catalog.h"
#include "harness/model/text/json.h"

namespace jagbench {

/// All that Python knows of runs: the axes, the keys of a result, and for each run its header,
/// warnings, results and ranked problems. The reports, the exports and `jagbench.load` draw this,
/// and decide nothing. They ship with the program, so its form is a promise to nobody.
Json run_document(const Catalog& catalog, const Names& folders);

}  // namespace jagbench

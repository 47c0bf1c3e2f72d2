#pragma once

#include "harness/model/catalog.h"
#include "harness/model/text/json.h"

namespace jagbench {

/// In a worker: runs the plug-in's code and adds what it has to the catalog. Returns the "backends"
/// and "ops" that it declares, for the supervisor's stand-ins.
Json load_plugin(Catalog& catalog, const Plugin& plugin);

}  // namespace jagbench

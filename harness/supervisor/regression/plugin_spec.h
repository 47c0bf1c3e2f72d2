#pragma once

#include "harness/supervisor/plan/spec.h"
#include "harness/supervisor/regression/plugin_versions.h"
#include "harness/supervisor/workers/plugin_usage.h"

namespace jagbench {

/// The spec that gates the plug-ins. What `spec` or the flags gave stands. The backends otherwise
/// default to the plug-ins' own, and the ops, dtypes, passes and values of `causal` to all that
/// either version supports. `catalog` has both versions' backends and ops. `usage` is told what the
/// new version declines. If nothing is supported, the result has no grid.
Spec spec_for_plugins(const Catalog& catalog, const PluginVersions& versions, const Spec& spec,
                      PluginUsage& usage);

}  // namespace jagbench

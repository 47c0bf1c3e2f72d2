#pragma once

#include "harness/model/catalog.h"
#include "harness/supervisor/plan/spec_file.h"
#include "harness/supervisor/workers/plugin_usage.h"

namespace jagbench {

/// The catalogs with the two versions of a gate's plug-ins. Without --base-plugin, both are one
/// object.
struct PluginVersions {
  const Catalog& base;
  const Catalog& next;

  bool differ() const { return &base != &next; }
};

/// The spec that gates the plug-ins. What `spec` or the flags gave stands. The backends otherwise
/// default to the plug-ins' own, and the ops, dtypes, passes and values of `causal` to all that
/// either version supports. `catalog` has both versions' backends and ops. `usage` is told what the
/// new version declines. If nothing is supported, the result has no grid.
Spec spec_for_plugins(const Catalog& catalog, const PluginVersions& versions, const Spec& spec,
                      PluginUsage& usage);

}  // namespace jagbench

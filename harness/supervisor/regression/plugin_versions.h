#pragma once

#include "harness/model/catalog.h"

namespace jagbench {

/// The catalogs with the two versions of a gate's plug-ins. Without --base-plugin, both are one
/// object.
struct PluginVersions {
  const Catalog& base;
  const Catalog& next;

  bool differ() const { return &base != &next; }
};

}  // namespace jagbench

#pragma once

#include <vector>

#include "harness/model/catalog.h"

// The values of the axis `shape`. Each is one combination of the sizes that plug-ins' ops declare.
namespace jagbench {

/// The combinations that `texts` list. A flag gives the texts "V=10", "20" and "H=4". A spec gives
/// objects such as {"V": [10, 20], "H": 4}. Refuses a name that no op has as an axis.
std::vector<NamedSizes> parse_shapes(const Catalog& catalog, const Names& texts);

/// Each of `later`, with the sizes that it does not name taken from each of `earlier`.
std::vector<NamedSizes> overridden_shapes(const std::vector<NamedSizes>& earlier,
                                          const std::vector<NamedSizes>& later);

}  // namespace jagbench

#pragma once

#include <cstddef>
#include <vector>

#include "harness/measure/effort.h"

namespace jagbench::advise {

/// There must be one.
Effort mean_of(const std::vector<Effort>& efforts);

/// Up to `count` batches that cost on average what all of them do. The batches are cut into equal
/// groups by cost, and each gives the one nearest to its mean. The middle ones come first.
std::vector<size_t> representatives(const std::vector<Effort>& batches, size_t count);

}  // namespace jagbench::advise

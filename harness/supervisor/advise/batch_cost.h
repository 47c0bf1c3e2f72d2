#pragma once

#include <cstddef>
#include <vector>

#include "harness/supervisor/plan/cost_estimate.h"

namespace jagbench::advise {

/// There must be one.
CostEstimate mean_of(const std::vector<CostEstimate>& costs);

/// Up to `count` batches that cost on average what all of them do. The batches are cut into equal
/// groups by cost, and each gives the one nearest to its mean. The middle ones come first.
std::vector<size_t> representatives(const std::vector<CostEstimate>& batches, size_t count);

}  // namespace jagbench::advise

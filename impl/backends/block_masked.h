#pragma once

#include <cstdint>

#include "impl/ops/op.h"

// What `block-masked` computes, for those who estimate its cost.
namespace jagbench {

/// The bins that hold a batch. Each is as wide as the longest item.
int64_t block_masked_bins(const Lengths& lengths);

/// Whether kernels are given whole bins, and so compute their padding, and attention's scores
/// between different items. Otherwise they need each item by itself, and are told where it lies.
bool computes_whole_bins(const Problem& problem);

}  // namespace jagbench

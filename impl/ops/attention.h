#pragma once

#include "impl/ops/op.h"

// What `attention` and `paged_attention` have in common.
namespace jagbench {

/// Wider than any item, and safe to add to a length.
inline constexpr int64_t kNoWindow = int64_t{1} << 60;

/// The most keys that a query sees, counted back from its own place.
int64_t window_of(const Problem& problem);

/// What the scores are multiplied by.
double scale_of_scores(const Problem& problem);

/// The pairs of a query and a key that it sees under a causal mask.
double causal_pairs(Extent extent, int64_t window = kNoWindow);

}  // namespace jagbench

#pragma once

#include <cstdint>
#include <span>

#include "impl/core/bin_packing.h"
#include "impl/core/random.h"
#include "impl/sampling/samplers.h"

namespace jagbench {

// How batches are shared among data-parallel ranks. A step is `ranks` batches in a row, and takes
// as long as the slowest of them.

/// Splits the last batches until all the steps are whole, and keeps the order of the items.
void split_for_ranks(Batches& batches, int64_t ranks);

/// From the costliest down, so that the batches of a step cost alike.
void sort_by_cost(Batches& batches, std::span<const int64_t> lengths, bool padded);

void shuffle_steps(Batches& batches, int64_t ranks, Random& random);

/// Deals the items out again over whole steps, from the longest down and each to the emptiest bin.
/// Every bin then has a like share of long and short items. It leaves `packing` as it is if that
/// would overfill a bin.
void spread_evenly(BinPacking& packing, std::span<const int64_t> lengths, int64_t capacity,
                   int64_t ranks);

}  // namespace jagbench

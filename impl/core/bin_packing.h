#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace jagbench {

/// Which bin each item went into.
struct BinPacking {
  /// By item. Bins are numbered from 0, in the order in which they were opened.
  std::vector<int64_t> bin_of;
  int64_t bins = 0;
};

/// The items from the longest down, and those of equal length in their own order.
std::vector<int64_t> longest_first(std::span<const int64_t> lengths);

/// Best fit decreasing: each item, from the longest down, goes into the fullest bin that still has
/// room for it. An item longer than `capacity` gets a bin of its own.
BinPacking best_fit_decreasing(std::span<const int64_t> lengths, int64_t capacity);

}  // namespace jagbench

#pragma once

#include <cstdint>

#include "harness/workload/size_source.h"

namespace jagbench {

/// Real work over padded work in one epoch, with each batch padded to its largest item.
struct EpochFill {
  /// Where an item's work goes with its size, and with the square of it.
  double linear = 1;
  double quadratic = 1;
};

// Both are of stored sizes, cut into batches of `batch` items and a last one of those left over.

/// In shuffled order, with the padded work averaged over all orders. That is exact for lengths.
/// For images, where one item may give the height and another the width, it is over seeded shuffles
/// of a million items or more.
EpochFill shuffled_fill(const SizeSource& source, int64_t batch);

/// From the smallest item up.
EpochFill sorted_fill(const SizeSource& source, int64_t batch);

}  // namespace jagbench

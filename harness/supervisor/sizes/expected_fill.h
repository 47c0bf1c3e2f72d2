#pragma once

#include <cstdint>
#include <vector>

#include "harness/supervisor/sizes/size_source.h"

namespace jagbench {

/// Real work over padded work in one epoch, with each batch padded to its largest item.
struct EpochFill {
  /// Where an item's work goes with its size, and with the square of it.
  double linear = 1;
  double quadratic = 1;
};

struct ExpectedFill {
  int64_t batch;
  /// With the padded work averaged over all orders. That is exact for lengths. For images, where
  /// one item may give the height and another the width, it is over seeded shuffles of a million
  /// items or more.
  EpochFill shuffled;
  /// From the smallest item up.
  EpochFill sorted;
};

/// Of stored sizes, cut into batches of each size and a last one of the items left over.
std::vector<ExpectedFill> expected_fills(const SizeSource& source,
                                         const std::vector<int64_t>& batches);

}  // namespace jagbench

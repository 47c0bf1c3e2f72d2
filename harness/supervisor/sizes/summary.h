#pragma once

#include <cstdint>
#include <vector>

#include "harness/supervisor/sizes/size_source.h"
#include "impl/sampling/samplers.h"

namespace jagbench {

struct SizeBin {
  /// Both are in the bin.
  int64_t from;
  int64_t to;
  int64_t count;
};

/// Of stored sizes, from the smallest to the largest. The bins double in width where there is a
/// long tail, and otherwise have one round width.
std::vector<SizeBin> size_histogram(const SizeSource& source);

/// Of sizes from the smallest up: the least that `percent` of the items do not exceed.
int64_t size_percentile(const BatchSizes& ranked, double percent);

/// Real work over padded work in one epoch, with each batch padded to its largest item.
struct EpochFill {
  /// Where an item's work goes with its size, and with the square of it.
  double linear = 1;
  double quadratic = 1;
};

struct ExpectedFill {
  int64_t batch;
  /// With the padded work averaged over all orders. That is exact for lengths. With several sides
  /// it is over seeded shuffles of a million items or more.
  EpochFill shuffled;
  /// From the smallest item up.
  EpochFill sorted;
};

/// What a sampler makes of some sizes, in its first epoch.
struct SampledFill {
  int64_t steps = 0;
  /// Real rows over padded ones. For `packed`, over the budget, or over an item that is larger.
  double fill = 1;
  /// The ranks' rows, over what they would be if each had as many as its step's fullest.
  double utilisation = 1;
};

SampledFill sampled_fill(const BatchSizes& sizes, const Sampling& sampling);

/// Of stored sizes, cut into batches of each size and a last one of the items left over.
std::vector<ExpectedFill> expected_fills(const SizeSource& source,
                                         const std::vector<int64_t>& batches);

}  // namespace jagbench

#pragma once

#include <cstdint>
#include <vector>

#include "harness/supervisor/sizes/size_source.h"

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

/// The least of the stored sizes that `percent` of the items do not exceed.
int64_t size_percentile(const SizeSource& source, double percent);

}  // namespace jagbench

#include "harness/supervisor/sizes/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace jagbench {
namespace {

constexpr int64_t kMostEvenBins = 16;

int64_t count_up_to(const SizeSource& source, int64_t size) {
  int64_t low = 0;
  int64_t high = source.stored().lengths.size();
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    source.ranked(middle).size() <= size ? low = middle + 1 : high = middle;
  }
  return low;
}

/// 1, 2 or 5 times a power of ten.
int64_t round_width(int64_t smallest, int64_t largest) {
  for (int64_t power = 1;; power *= 10) {
    for (const int64_t width : {power, 2 * power, 5 * power}) {
      if (largest / width - smallest / width < kMostEvenBins) return width;
    }
  }
}

}  // namespace

int64_t size_percentile(const SizeSource& source, double percent) {
  // In thousandths, so that 99.9% of 1,000 is exactly 999.
  const int64_t items = ceil_div(std::llround(10 * percent) * source.stored().lengths.size(), 1000);
  return source.ranked(std::max<int64_t>(items, 1) - 1).size();
}

std::vector<SizeBin> size_histogram(const SizeSource& source) {
  const int64_t smallest = source.ranked(0).size();
  const int64_t largest = source.largest();
  const int64_t width = round_width(smallest, largest);
  // Even bins would put half of the items in the first or so.
  const bool long_tail = width > 1 && size_percentile(source, 50) - smallest < width;
  std::vector<SizeBin> bins;
  int64_t counted = 0;
  for (int64_t from = smallest; from <= largest; from = bins.back().to + 1) {
    const int64_t next = long_tail
                             ? static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(from) + 1))
                             : (from / width + 1) * width;
    const int64_t to = std::min(next - 1, largest);
    const int64_t up_to = count_up_to(source, to);
    bins.push_back({from, to, up_to - counted});
    counted = up_to;
  }
  return bins;
}

}  // namespace jagbench

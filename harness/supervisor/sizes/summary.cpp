#include "harness/supervisor/sizes/summary.h"

#include <algorithm>

#include <bit>
#include <cmath>
#include "suites/cases/random.h"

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

constexpr int64_t kLeastShuffledItems = 1'000'000;

struct EpochWork {
  void add(int64_t size, double times) {
    const auto real = static_cast<double>(size);
    linear += times * real;
    quadratic += times * real * real;
  }

  double linear = 0;
  double quadratic = 0;
};

/// Adds `weight` epochs in the order that `item_at` gives.
template <class ItemAt>
void add_epoch(int64_t count, int64_t batch, const ItemAt& item_at, double weight,
               EpochWork& padded) {
  for (int64_t first = 0; first < count; first += batch) {
    const int64_t items = std::min(batch, count - first);
    ItemSize box;
    for (int64_t i = first; i < first + items; ++i) {
      const ItemSize item = item_at(i);
      box = {std::max(box.length, item.length), std::max(box.width, item.width)};
    }
    padded.add(box.size(), weight * static_cast<double>(items));
  }
}

/// Adds `items` items, each padded to the longest of `batch` drawn without replacement.
void add_expected_longest(const SizeSource& source, int64_t batch, int64_t items,
                          EpochWork& padded) {
  // That the batch lies among the k shortest of n items: C(k, batch) / C(n, batch).
  double within = 1;
  for (int64_t k = source.stored().lengths.size(); items > 0 && within > 1e-18; --k) {
    const double includes_kth = static_cast<double>(batch) / static_cast<double>(k);
    padded.add(source.ranked(k - 1).length, static_cast<double>(items) * within * includes_kth);
    within *= 1 - includes_kth;
  }
}

std::vector<EpochWork> shuffled_lengths(const SizeSource& source,
                                        const std::vector<int64_t>& batches) {
  const int64_t count = source.stored().lengths.size();
  std::vector<EpochWork> padded(batches.size());
  for (size_t i = 0; i < batches.size(); ++i) {
    const int64_t left_over = count % batches[i];
    add_expected_longest(source, batches[i], count - left_over, padded[i]);
    add_expected_longest(source, left_over, left_over, padded[i]);
  }
  return padded;
}

std::vector<EpochWork> shuffled_images(const BatchSizes& images,
                                       const std::vector<int64_t>& batches) {
  const int64_t count = images.lengths.size();
  // Half the memory of ItemSize, which matters with ten million of them.
  std::vector<std::pair<int32_t, int32_t>> order;
  order.reserve(static_cast<size_t>(count));
  for (int64_t i = 0; i < count; ++i) order.emplace_back(images.lengths[i], (*images.widths)[i]);
  const auto item_at = [&](int64_t i) { return ItemSize{order[i].first, order[i].second}; };
  const int64_t epochs = ceil_div(kLeastShuffledItems, count);
  Random random(0, "epochs");
  std::vector<EpochWork> padded(batches.size());
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    random.shuffle(order);
    for (size_t i = 0; i < batches.size(); ++i)
      add_epoch(count, batches[i], item_at, 1 / static_cast<double>(epochs), padded[i]);
  }
  return padded;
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

std::vector<ExpectedFill> expected_fills(const SizeSource& source,
                                         const std::vector<int64_t>& batches) {
  const BatchSizes& all = source.stored();
  EpochWork real;
  for (int64_t item = 0; item < all.lengths.size(); ++item) real.add(all.size_of(item), 1);
  const auto fill_of = [&](const EpochWork& padded) {
    if (real.linear == 0) return EpochFill();
    return EpochFill{real.linear / padded.linear, real.quadratic / padded.quadratic};
  };
  const std::vector<EpochWork> shuffled =
      source.holds_images() ? shuffled_images(all, batches) : shuffled_lengths(source, batches);
  const auto by_rank = [&](int64_t rank) { return source.ranked(rank); };
  std::vector<ExpectedFill> fills;
  for (size_t i = 0; i < batches.size(); ++i) {
    EpochWork sorted;
    add_epoch(all.lengths.size(), batches[i], by_rank, 1, sorted);
    fills.push_back({batches[i], fill_of(shuffled[i]), fill_of(sorted)});
  }
  return fills;
}

}  // namespace jagbench

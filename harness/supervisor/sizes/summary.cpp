#include "harness/supervisor/sizes/summary.h"

#include <algorithm>

#include <bit>
#include <cmath>
#include <numeric>
#include "impl/core/random.h"

namespace jagbench {
namespace {

constexpr int64_t kMostEvenBins = 16;

int64_t count_up_to(const SizeSource& source, int64_t size) {
  int64_t low = 0;
  int64_t high = source.stored().count();
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    source.ranked().size_of(middle) <= size ? low = middle + 1 : high = middle;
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

/// Adds `weight` epochs of the items in their order.
void add_epoch(const BatchSizes& sizes, int64_t batch, double weight, EpochWork& padded) {
  for (int64_t first = 0; first < sizes.count(); first += batch) {
    const int64_t items = std::min(batch, sizes.count() - first);
    int64_t box = 1;
    for (const Lengths& side : sizes.sides)
      box *=
          *std::max_element(side.values().begin() + first, side.values().begin() + first + items);
    padded.add(box, weight * static_cast<double>(items));
  }
}

/// Adds `items` items, each padded to the longest of `batch` drawn without replacement.
void add_expected_longest(const SizeSource& source, int64_t batch, int64_t items,
                          EpochWork& padded) {
  // That the batch lies among the k shortest of n items: C(k, batch) / C(n, batch).
  double within = 1;
  for (int64_t k = source.stored().count(); items > 0 && within > 1e-18; --k) {
    const double includes_kth = static_cast<double>(batch) / static_cast<double>(k);
    padded.add(source.ranked().size_of(k - 1), static_cast<double>(items) * within * includes_kth);
    within *= 1 - includes_kth;
  }
}

std::vector<EpochWork> shuffled_lengths(const SizeSource& source,
                                        const std::vector<int64_t>& batches) {
  const int64_t count = source.stored().count();
  std::vector<EpochWork> padded(batches.size());
  for (size_t i = 0; i < batches.size(); ++i) {
    const int64_t left_over = count % batches[i];
    add_expected_longest(source, batches[i], count - left_over, padded[i]);
    add_expected_longest(source, left_over, left_over, padded[i]);
  }
  return padded;
}

/// With several sides there is no formula, since each may be longest in another item.
std::vector<EpochWork> shuffled_by_trial(const BatchSizes& sizes,
                                         const std::vector<int64_t>& batches) {
  const int64_t epochs = ceil_div(kLeastShuffledItems, sizes.count());
  // Fewer items than the whole data set keep the copy small, and are plenty for these batches.
  const int64_t drawn =
      std::min(sizes.count(), std::max(kLeastShuffledItems, 100 * std::ranges::max(batches)));
  const double weight = static_cast<double>(sizes.count()) / static_cast<double>(drawn * epochs);
  std::vector<int64_t> order(static_cast<size_t>(sizes.count()));
  std::iota(order.begin(), order.end(), 0);
  Random random(0, "epochs");
  std::vector<EpochWork> padded(batches.size());
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    random.shuffle(order);
    const BatchSizes shuffled = sizes.picked({order.begin(), order.begin() + drawn});
    for (size_t i = 0; i < batches.size(); ++i) add_epoch(shuffled, batches[i], weight, padded[i]);
  }
  return padded;
}

}  // namespace

int64_t size_percentile(const BatchSizes& ranked, double percent) {
  // In thousandths, so that 99.9% of 1,000 is exactly 999.
  const int64_t items = ceil_div(std::llround(10 * percent) * ranked.count(), 1000);
  return ranked.size_of(std::max<int64_t>(items, 1) - 1);
}

std::vector<SizeBin> size_histogram(const SizeSource& source) {
  const int64_t smallest = source.ranked().size_of(0);
  const int64_t largest = source.largest();
  const int64_t width = round_width(smallest, largest);
  // Even bins would put half of the items in the first or so.
  const bool long_tail = width > 1 && size_percentile(source.ranked(), 50) - smallest < width;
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

SampledFill sampled_fill(const BatchSizes& sizes, const Sampling& sampling) {
  const Batches batches = make_batches(sizes.item_sizes(), sampling);
  const auto ranks = static_cast<size_t>(sampling.ranks);
  double room = 0;
  double computed = 0;
  std::vector<double> fullest(batches.size() / ranks);
  for (size_t index = 0; index < batches.size(); ++index) {
    const BatchSizes batch = sizes.picked(batches[index]);
    const bool packs = sampling.sampler == Sampler::packed;
    const double rows = packs ? static_cast<double>(batch.total())
                              : static_cast<double>(batch.count()) * batch.padded_size();
    computed += rows;
    room += packs ? std::max(rows, static_cast<double>(sampling.size)) : rows;
    fullest[index / ranks] = std::max(fullest[index / ranks], rows);
  }
  if (computed == 0) return {std::ssize(fullest)};
  const double waited = std::reduce(fullest.begin(), fullest.end()) * static_cast<double>(ranks);
  return {std::ssize(fullest), static_cast<double>(sizes.total()) / room, computed / waited};
}

std::vector<ExpectedFill> expected_fills(const SizeSource& source,
                                         const std::vector<int64_t>& batches) {
  const BatchSizes& all = source.stored();
  EpochWork real;
  for (int64_t item = 0; item < all.count(); ++item) real.add(all.size_of(item), 1);
  const auto fill_of = [&](const EpochWork& padded) {
    if (real.linear == 0) return EpochFill();
    return EpochFill{real.linear / padded.linear, real.quadratic / padded.quadratic};
  };
  const std::vector<EpochWork> shuffled =
      all.sides.size() > 1 ? shuffled_by_trial(all, batches) : shuffled_lengths(source, batches);

  std::vector<ExpectedFill> fills;
  for (size_t i = 0; i < batches.size(); ++i) {
    EpochWork sorted;
    add_epoch(source.ranked(), batches[i], 1, sorted);
    fills.push_back({batches[i], fill_of(shuffled[i]), fill_of(sorted)});
  }
  return fills;
}

}  // namespace jagbench

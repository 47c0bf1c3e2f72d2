#include "harness/supervisor/advise/dataset.h"

#include <algorithm>
#include <numeric>

#include <cmath>
#include "impl/core/named.h"
#include "impl/core/random.h"

namespace jagbench::advise {
namespace {

/// Enough for their mean cost to be within a few percent, unless that would take long to draw.
int64_t batches_to_draw(int64_t items) {
  return std::clamp<int64_t>((int64_t{1} << 20) / items, 4, 256);
}

constexpr double kStep = 0.85;
/// With shorter items, the time would be that of starting each.
constexpr double kLongItem = 48;
constexpr int64_t kFewItems = 8;

/// What each side is multiplied by, for the items' sizes to be multiplied by `scale`.
double side_scale(const BatchSizes& batch, double scale) {
  return std::pow(scale, 1 / static_cast<double>(batch.sides.size()));
}

std::vector<int64_t> scaled(const Lengths& lengths, double scale) {
  std::vector<int64_t> values = lengths.values();
  for (int64_t& value : values) {
    if (value > 0) value = std::max<int64_t>(std::llround(static_cast<double>(value) * scale), 1);
  }
  return values;
}

/// Evenly spaced by size, in their own order. The largest stays, since it decides the padding.
BatchSizes thinned(const BatchSizes& batch, int64_t items) {
  const std::vector<int64_t> order = order_by_size(batch);
  std::vector<int64_t> kept{order.back()};
  for (int64_t i = 0; i + 1 < items; ++i)
    kept.push_back(order[static_cast<size_t>((2 * i + 1) * std::ssize(order) / (2 * items))]);
  std::ranges::sort(kept);
  return batch.picked(kept);
}

}  // namespace

std::vector<int64_t> order_by_size(const BatchSizes& sizes) {
  std::vector<int64_t> order(static_cast<size_t>(sizes.count()));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t item) { return sizes.size_of(item); });
  return order;
}

std::optional<BatchSizes> refilled(const BatchSizes& batch, const char* generator_name,
                                   std::optional<double> fill, uint64_t seed) {
  const Generator& generator = get_named(generators(), generator_name, "generator");
  const int64_t items = batch.count();
  const int64_t rows = std::max<int64_t>((batch.total() + items / 2) / items, 1) * items;
  try {
    return generate(generator, *batch.kind, items, rows, fill, seed);
  } catch (const Unreachable&) {
    return std::nullopt;
  }
}

Dataset::Dataset(BatchSizes sizes, bool whole, uint64_t seed)
    : sizes_(std::move(sizes)), whole_(whole), seed_(seed), by_size_(order_by_size(sizes_)) {}

std::vector<BatchSizes> Dataset::random_batches(int64_t items) const {
  Random random(seed_, "random batches");
  std::vector<int64_t> pool = by_size_;
  std::vector<BatchSizes> batches;
  while (std::ssize(batches) < batches_to_draw(items)) {
    for (int64_t i = 0; i < items; ++i)
      std::iter_swap(pool.begin() + i, pool.begin() + i + random.below(size() - i));
    batches.push_back(sizes_.picked({pool.begin(), pool.begin() + items}));
  }
  return batches;
}

std::vector<BatchSizes> Dataset::sorted_batches(int64_t items) const {
  const int64_t in_epoch = size() / items;
  const int64_t count = std::min(in_epoch, batches_to_draw(items));
  std::vector<BatchSizes> batches;
  for (int64_t i = 0; i < count; ++i) {
    // Counted from the largest, so that the items left over are the cheapest.
    const auto end = by_size_.end() - (2 * i + 1) * in_epoch / (2 * count) * items;
    batches.push_back(sizes_.picked({end - items, end}));
  }
  return batches;
}

std::vector<int64_t> Dataset::quantile_items(int64_t items) const {
  std::vector<int64_t> chosen;
  chosen.reserve(static_cast<size_t>(items));
  for (int64_t i = 0; i < items; ++i)
    chosen.push_back(by_size_[static_cast<size_t>((2 * i + 1) * size() / (2 * items))]);
  return chosen;
}

BatchSizes Dataset::typical(int64_t items) const { return sizes_.picked(quantile_items(items)); }

BatchSizes Dataset::typical_and_largest(int64_t items) const {
  std::vector<int64_t> chosen = quantile_items(items);
  chosen.back() = by_size_.back();
  return sizes_.picked(chosen);
}

BatchSizes Dataset::worst(int64_t items) const {
  std::vector<int64_t> chosen(static_cast<size_t>(items), by_size_.back());
  if (whole_) std::copy_n(by_size_.rbegin(), std::min(items, size()), chosen.begin());
  BatchSizes batch = sizes_.picked(chosen);
  if (items == 1) return batch;
  // The longest of each side decides the padding, and need not be among the largest items.
  for (size_t side = 0; side < batch.sides.size(); ++side) {
    std::vector<int64_t> values = batch.sides[side].values();
    values.front() = sizes_.sides[side].longest();
    batch.sides[side] = Lengths(std::move(values));
  }
  return batch;
}

BatchSizes Subsample::applied_to(const BatchSizes& batch) const {
  const BatchSizes kept = items < batch.count() ? thinned(batch, items) : batch;
  return kept.changed([&](const Lengths& side) { return scaled(side, side_scale(kept, scale)); });
}

std::optional<Subsample> Subsample::next(const BatchSizes& batch) const {
  const auto fewer = [&](int64_t least) {
    return Subsample{std::max(least, static_cast<int64_t>(static_cast<double>(items) * kStep)),
                     scale};
  };
  const Subsample shorter{items, scale * kStep};
  const double mean_side = side_scale(batch, scale) *
                           static_cast<double>(batch.sides.front().total()) /
                           static_cast<double>(batch.count());
  if (items > kManyItems) return fewer(kManyItems);
  if (mean_side > kLongItem) return shorter;
  if (items > kFewItems) return fewer(kFewItems);
  if (mean_side > 2) return Subsample{items, shorter.scale, mean_side < kLongItem / 2};
  return std::nullopt;
}

CostEstimate mean_of(const std::vector<CostEstimate>& costs) {
  const auto count = static_cast<double>(costs.size());
  CostEstimate mean;
  for (const CostEstimate& cost : costs) {
    mean.useful += cost.useful / count;
    mean.padded += cost.padded / count;
    mean.rows += cost.rows / count;
  }
  return mean;
}

std::vector<size_t> representatives(const std::vector<CostEstimate>& batches, size_t count) {
  count = std::min(count, batches.size());
  std::vector<size_t> order(batches.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t batch) { return batches[batch].padded; });

  std::vector<size_t> chosen;
  for (size_t turn = 0; turn < count; ++turn) {
    const size_t group = turn % 2 == 0 ? (count + turn) / 2 : count / 2 - (turn + 1) / 2;
    const std::vector<size_t> members(order.begin() + group * order.size() / count,
                                      order.begin() + (group + 1) * order.size() / count);
    std::vector<CostEstimate> costs;
    costs.reserve(members.size());
    for (const size_t batch : members) costs.push_back(batches[batch]);
    const CostEstimate mean = mean_of(costs);
    chosen.push_back(std::ranges::min(members, {}, [&](size_t batch) {
      return std::hypot(std::log(batches[batch].useful / mean.useful),
                        std::log(batches[batch].padded / mean.padded));
    }));
  }
  return chosen;
}

}  // namespace jagbench::advise

#include "harness/supervisor/advise/subsample.h"

#include <algorithm>
#include <cmath>

#include "harness/supervisor/advise/dataset.h"

namespace jagbench::advise {
namespace {

constexpr double kStep = 0.85;
/// With shorter items, the time would be that of starting each.
constexpr double kLongItem = 48;
constexpr int64_t kFewItems = 8;

Lengths scaled(const Lengths& lengths, double scale) {
  std::vector<int64_t> values = lengths.values();
  for (int64_t& value : values) {
    if (value > 0) value = std::max<int64_t>(std::llround(static_cast<double>(value) * scale), 1);
  }
  return Lengths(std::move(values));
}

/// Evenly spaced by size, in their own order. The largest stays, since it decides the padding.
BatchSizes thinned(const BatchSizes& batch, int64_t items) {
  const std::vector<int64_t> order = order_by_size(batch);
  std::vector<int64_t> kept{order.back()};
  for (int64_t i = 0; i + 1 < items; ++i)
    kept.push_back(order[static_cast<size_t>((2 * i + 1) * std::ssize(order) / (2 * items))]);
  std::ranges::sort(kept);
  return picked(batch, kept);
}

}  // namespace

BatchSizes Subsample::applied_to(const BatchSizes& batch) const {
  const BatchSizes kept = items < batch.lengths.size() ? thinned(batch, items) : batch;
  if (!kept.widths) return {scaled(kept.lengths, scale)};
  return {scaled(kept.lengths, std::sqrt(scale)), scaled(*kept.widths, std::sqrt(scale))};
}

std::optional<Subsample> Subsample::next(const BatchSizes& batch) const {
  const auto fewer = [&](int64_t least) {
    return Subsample{std::max(least, static_cast<int64_t>(static_cast<double>(items) * kStep)),
                     scale};
  };
  const Subsample shorter{items, scale * kStep};
  const double side_scale = batch.widths ? std::sqrt(scale) : scale;
  const double mean_side = side_scale * static_cast<double>(batch.lengths.total()) /
                           static_cast<double>(batch.lengths.size());
  if (items > kManyItems) return fewer(kManyItems);
  if (mean_side > kLongItem) return shorter;
  if (items > kFewItems) return fewer(kFewItems);
  if (mean_side > 2) return Subsample{items, shorter.scale, mean_side < kLongItem / 2};
  return std::nullopt;
}

}  // namespace jagbench::advise

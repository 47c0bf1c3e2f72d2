#pragma once

#include <cstdint>
#include <optional>

#include "harness/supervisor/sizes/generators.h"

namespace jagbench::advise {

/// With fewer items, a few buckets would leave next to no padding.
inline constexpr int64_t kManyItems = 64;

/// Makes a batch smaller while keeping its fill and the shape of its distribution.
struct Subsample {
  /// The most that are kept.
  int64_t items;
  /// Of each item's rows or pixels.
  double scale = 1;
  /// Whether the items are so short that their time is mostly that of starting each.
  bool is_drastic = false;

  bool changes(const BatchSizes& batch) const { return items < batch.lengths.size() || scale < 1; }
  BatchSizes applied_to(const BatchSizes& batch) const;
  /// A little smaller again, or empty if `batch` can shrink no more.
  std::optional<Subsample> next(const BatchSizes& batch) const;
};

}  // namespace jagbench::advise

#pragma once

#include <cstdint>
#include <vector>

#include "harness/supervisor/sizes/generators.h"

namespace jagbench::advise {

/// Those of `sizes`, in that order.
BatchSizes picked(const BatchSizes& sizes, const std::vector<int64_t>& items);
/// Its items from the smallest up.
std::vector<int64_t> order_by_size(const BatchSizes& sizes);

/// The same items and about the same rows at another fill, if the generator can make that.
std::optional<BatchSizes> refilled(const BatchSizes& batch, const char* generator_name,
                                   std::optional<double> fill, uint64_t seed);

/// All of a user's items, and the batches that can be made of them.
class Dataset {
 public:
  /// Unless it is `whole`, the sizes only summarise data that has any number of items like them.
  Dataset(BatchSizes sizes, bool whole, uint64_t seed);

  int64_t size() const { return sizes_.lengths.size(); }
  bool is_whole() const { return whole_; }
  const BatchSizes& all() const { return sizes_; }

  /// A few hundred independent draws. `items` must not pass `size()`.
  std::vector<BatchSizes> random_batches(int64_t items) const;
  /// As many, evenly spaced, of those that sorting by size would make.
  std::vector<BatchSizes> sorted_batches(int64_t items) const;
  /// Evenly spaced quantiles, from the smallest up.
  BatchSizes typical(int64_t items) const;
  /// The same, with the largest item as the last.
  BatchSizes typical_and_largest(int64_t items) const;
  /// No batch of so many needs more memory.
  BatchSizes worst(int64_t items) const;

 private:
  std::vector<int64_t> quantile_items(int64_t items) const;

  BatchSizes sizes_;
  bool whole_;
  uint64_t seed_;
  std::vector<int64_t> by_size_;
};

}  // namespace jagbench::advise

#pragma once

#include <cstdint>
#include <vector>

#include "harness/supervisor/sizes/batch_sizes.h"

namespace jagbench::advise {

/// All of a user's items, and the batches that stand for them.
class Dataset {
 public:
  /// Unless it is `whole`, the sizes only summarise data that has any number of items like them.
  Dataset(BatchSizes sizes, bool whole);

  int64_t size() const { return sizes_.count(); }
  bool is_whole() const { return whole_; }
  const BatchSizes& all() const { return sizes_; }

  /// Evenly spaced quantiles of the items that are not empty, from the smallest up.
  BatchSizes typical(int64_t items) const;
  /// The same, with the largest item as the last.
  BatchSizes typical_and_largest(int64_t items) const;
  /// The one item that `share` of those are smaller than.
  BatchSizes item_at(double share) const;
  /// No batch of so many needs more memory.
  BatchSizes worst(int64_t items) const;

  const std::vector<int64_t>& by_size() const { return by_size_; }

 private:
  int64_t index_at(double share) const;
  std::vector<int64_t> quantile_items(int64_t items) const;

  BatchSizes sizes_;
  bool whole_;
  std::vector<int64_t> by_size_;
  int64_t empty_items_;
};

}  // namespace jagbench::advise

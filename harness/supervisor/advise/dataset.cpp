#include "harness/supervisor/advise/dataset.h"

#include <algorithm>
#include <utility>
#include "impl/core/error.h"

namespace jagbench::advise {

Dataset::Dataset(BatchSizes sizes, bool whole)
    : sizes_(std::move(sizes)),
      whole_(whole),
      by_size_(sizes_.items_by_size()),
      empty_items_(std::ranges::partition_point(
                       by_size_, [&](int64_t item) { return sizes_.size_of(item) == 0; }) -
                   by_size_.begin()) {
  if (empty_items_ == size()) refuse("every item is empty, so there is no work");
}

int64_t Dataset::index_at(double share) const {
  const auto rank = static_cast<int64_t>(share * static_cast<double>(size() - empty_items_));
  return by_size_[static_cast<size_t>(std::min(empty_items_ + rank, size() - 1))];
}

std::vector<int64_t> Dataset::quantile_items(int64_t items) const {
  std::vector<int64_t> chosen;
  chosen.reserve(static_cast<size_t>(items));
  for (int64_t i = 0; i < items; ++i)
    chosen.push_back(index_at((static_cast<double>(i) + 0.5) / static_cast<double>(items)));
  return chosen;
}

BatchSizes Dataset::item_at(double share) const { return sizes_.picked({index_at(share)}); }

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

}  // namespace jagbench::advise

#include "harness/supervisor/advise/batch_work.h"

#include <algorithm>

#include "impl/backends/block_masked.h"
#include "impl/backends/buckets.h"

namespace jagbench::advise {

std::vector<Bucket> buckets_of(const BatchSizes& batch, int64_t most,
                               const std::function<double(Extent)>& item_cost) {
  std::vector<Extent> extents;
  extents.reserve(static_cast<size_t>(batch.count()));
  for (int64_t item = 0; item < batch.count(); ++item)
    extents.push_back({batch.sides.front()[item], batch.sides.back()[item]});
  const Grouping grouping = batch.sides.size() > 1
                                ? buckets_in_two_dims(extents, most, item_cost)
                                : best_buckets(batch.sides.front(), most, [&](int64_t rows) {
                                    return item_cost({rows, rows});
                                  });
  std::vector<Bucket> buckets;
  for (int64_t begin = 0; const int64_t end : grouping.ends) {
    const BatchSizes members =
        batch.picked({grouping.order.begin() + begin, grouping.order.begin() + end});
    Bucket& bucket = buckets.emplace_back(Bucket{end - begin, {}});
    for (const Lengths& side : members.sides) bucket.sides.push_back(side.longest());
    begin = end;
  }
  return buckets;
}

BatchWork work_in(const BatchSizes& batch, BatchLayout layout, const UnitCosts& costs,
                  int64_t buckets, bool whole_bins) {
  const auto items = static_cast<double>(batch.count());
  const double box = batch.padded_size();
  BatchWork work{.items = items,
                 .longest = box,
                 .real_rows = static_cast<double>(batch.total()),
                 .padded_rows = items * box,
                 .padded_pairs = items * box * box};
  const auto add = [&](int64_t count, double size) {
    work.rows += static_cast<double>(count) * size;
    work.pairs += static_cast<double>(count) * size * size;
  };
  if (layout == BatchLayout::padded) {
    add(batch.count(), box);
  } else if (layout == BatchLayout::block_masked && whole_bins) {
    const Lengths sizes(batch.item_sizes());
    add(block_masked_bins(sizes), static_cast<double>(sizes.longest()));
  } else if (layout == BatchLayout::bucketed) {
    const auto size_of = [&](Extent extent) {
      return static_cast<double>(extent.rows) *
             static_cast<double>(batch.sides.size() > 1 ? extent.width : 1);
    };
    const std::vector<Bucket> cut =
        buckets_of(batch, buckets, [&](Extent extent) { return costs.of_item(size_of(extent)); });
    for (const Bucket& bucket : cut)
      add(bucket.items, size_of({bucket.sides.front(), bucket.sides.back()}));
    work.launches = static_cast<double>(cut.size());
  } else {
    for (int64_t item = 0; item < batch.count(); ++item)
      add(1, static_cast<double>(batch.size_of(item)));
    if (layout == BatchLayout::per_item) work.launches = items;
  }
  return work;
}

}  // namespace jagbench::advise

#pragma once

#include <functional>
#include <vector>

#include "impl/ops/op.h"

namespace jagbench {

/// Items in groups. Group g is `order[ends[g - 1]]` up to `order[ends[g]]`.
struct Grouping {
  std::vector<int64_t> order;  ///< Empty for the batch's own order.
  std::vector<int64_t> ends;
};

/// Sorts items by length and cuts them into at most `most_buckets` groups, so that the total cost
/// is the least possible when each item costs what the longest of its group does. `item_cost` must
/// not fall as the length grows.
Grouping best_buckets(const Lengths& lengths, int64_t most_buckets,
                      const std::function<double(int64_t rows)>& item_cost);

/// The same for items with two sizes, where a group is padded to the largest of each. No order
/// suits both, so this is greedy: it makes whichever cut along either size saves most, again and
/// again.
Grouping buckets_in_two_dims(const std::vector<Extent>& extents, int64_t most_buckets,
                             const std::function<double(Extent)>& item_cost);

}  // namespace jagbench

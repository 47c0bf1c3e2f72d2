#include "impl/backends/buckets.h"

#include <limits>
#include <numeric>

#include "impl/core/error.h"

namespace jagbench {
namespace {

/// Dynamic programming over distinct lengths, one bucket more at each step. The best place for the
/// last cut never moves left as more lengths are covered, so a step is divide and conquer.
class CutSearch {
 public:
  /// `items_before[j]` items are among the j shortest lengths; the last of those costs `costs[j]`.
  CutSearch(const std::vector<int64_t>& items_before, const std::vector<double>& costs)
      : items_before_(items_before),
        costs_(costs),
        best_(costs.size(), std::numeric_limits<double>::infinity()) {
    best_[0] = 0;
  }

  /// Where each of up to `buckets` buckets ends, in items.
  std::vector<int64_t> ends(int64_t buckets) {
    const size_t all = costs_.size() - 1;
    for (int64_t bucket = 0; bucket < buckets; ++bucket) {
      previous_ = best_;
      last_cuts_.emplace_back(costs_.size());
      add_bucket(1, all, 0, all - 1);
    }
    std::vector<int64_t> ends;
    for (size_t covered = all; covered > 0; last_cuts_.pop_back()) {
      ends.push_back(items_before_[covered]);
      covered = last_cuts_.back()[covered];
    }
    std::ranges::reverse(ends);
    return ends;
  }

 private:
  void add_bucket(size_t first, size_t last, size_t lowest_cut, size_t highest_cut) {
    if (first > last) return;
    const size_t covered = first + (last - first) / 2;
    size_t& chosen = last_cuts_.back()[covered];
    chosen = lowest_cut;
    best_[covered] = std::numeric_limits<double>::infinity();
    for (size_t cut = lowest_cut; cut <= std::min(highest_cut, covered - 1); ++cut) {
      const auto items = static_cast<double>(items_before_[covered] - items_before_[cut]);
      const double cost = previous_[cut] + items * costs_[covered];
      if (cost < best_[covered]) {
        best_[covered] = cost;
        chosen = cut;
      }
    }
    add_bucket(first, covered - 1, lowest_cut, chosen);
    add_bucket(covered + 1, last, chosen, highest_cut);
  }

  const std::vector<int64_t>& items_before_;
  const std::vector<double>& costs_;
  std::vector<double> best_;
  std::vector<double> previous_;
  std::vector<std::vector<size_t>> last_cuts_;
};

/// Items [begin, end) of an order, and the best cut among them.
struct Bucket {
  int64_t begin;
  int64_t end;
  int64_t cut = 0;
  double saving = 0;
};

Extent covering(Extent a, Extent b) {
  return {std::max(a.rows, b.rows), std::max(a.width, b.width)};
}

/// Finds the best cut of items [begin, end), and leaves them in the order that it applies to.
Bucket with_best_cut(int64_t begin, int64_t end, std::vector<int64_t>& order,
                     const std::vector<Extent>& extents,
                     const std::function<double(Extent)>& item_cost) {
  Bucket bucket{begin, end};
  std::vector<int64_t> items(order.begin() + begin, order.begin() + end);
  const size_t count = items.size();
  const auto extent = [&](int64_t item) { return extents[static_cast<size_t>(item)]; };
  for (const auto size : {&Extent::rows, &Extent::width}) {
    std::ranges::stable_sort(items, {}, [&](int64_t item) { return extent(item).*size; });
    std::vector<double> cost_from(count);
    Extent largest{0, 0};
    for (size_t i = count; i-- > 0;) {
      largest = covering(largest, extent(items[i]));
      cost_from[i] = static_cast<double>(count - i) * item_cost(largest);
    }
    const double before = bucket.saving;
    largest = {0, 0};
    for (size_t cut = 1; cut < count; ++cut) {
      largest = covering(largest, extent(items[cut - 1]));
      const double saving =
          cost_from[0] - cost_from[cut] - static_cast<double>(cut) * item_cost(largest);
      // Less than this is rounding.
      if (saving > std::max(bucket.saving, 1e-12 * cost_from[0]))
        bucket = {begin, end, begin + static_cast<int64_t>(cut), saving};
    }
    if (bucket.saving > before) std::ranges::copy(items, order.begin() + begin);
  }
  return bucket;
}

Grouping ungrouped(size_t items, int64_t most_buckets) {
  if (most_buckets < 1) refuse("there must be at least 1 bucket, not {}", most_buckets);
  Grouping grouping;
  grouping.order.resize(items);
  std::iota(grouping.order.begin(), grouping.order.end(), 0);
  return grouping;
}

}  // namespace

Grouping buckets_in_two_dims(const std::vector<Extent>& extents, int64_t most_buckets,
                             const std::function<double(Extent)>& item_cost) {
  Grouping grouping = ungrouped(extents.size(), most_buckets);
  const auto bucket_of = [&](int64_t begin, int64_t end) {
    return with_best_cut(begin, end, grouping.order, extents, item_cost);
  };
  std::vector<Bucket> buckets{bucket_of(0, std::ssize(extents))};
  while (std::ssize(buckets) < most_buckets) {
    Bucket& best = *std::ranges::max_element(buckets, {}, &Bucket::saving);
    if (best.saving == 0) break;
    const Bucket whole = best;
    best = bucket_of(whole.begin, whole.cut);
    buckets.push_back(bucket_of(whole.cut, whole.end));
  }
  for (const Bucket& bucket : buckets) grouping.ends.push_back(bucket.end);
  std::ranges::sort(grouping.ends);
  return grouping;
}

Grouping best_buckets(const Lengths& lengths, int64_t most_buckets,
                      const std::function<double(int64_t rows)>& item_cost) {
  Grouping grouping = ungrouped(lengths.values().size(), most_buckets);
  std::ranges::stable_sort(grouping.order, {}, [&](int64_t item) { return lengths[item]; });

  std::vector<int64_t> items_before{0};
  std::vector<double> costs{0};
  for (size_t i = 0; i < grouping.order.size(); ++i) {
    const int64_t length = lengths[grouping.order[i]];
    if (i + 1 < grouping.order.size() && lengths[grouping.order[i + 1]] == length) continue;
    items_before.push_back(static_cast<int64_t>(i) + 1);
    costs.push_back(item_cost(length));
  }
  if (std::ssize(costs) - 1 <= most_buckets) {
    grouping.ends.assign(items_before.begin() + 1, items_before.end());
  } else {
    grouping.ends = CutSearch(items_before, costs).ends(most_buckets);
  }
  return grouping;
}

}  // namespace jagbench

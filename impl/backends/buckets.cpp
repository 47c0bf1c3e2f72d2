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

}  // namespace

Grouping best_buckets(const Lengths& lengths, int64_t most_buckets,
                      const std::function<double(int64_t rows)>& item_cost) {
  if (most_buckets < 1) refuse("there must be at least 1 bucket, not {}", most_buckets);
  Grouping grouping;
  grouping.order.resize(lengths.values().size());
  std::iota(grouping.order.begin(), grouping.order.end(), 0);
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

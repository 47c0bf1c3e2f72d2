#include "harness/supervisor/advise/thinning.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "impl/core/dims.h"
#include "impl/core/random.h"

namespace jagbench::advise {
namespace {

struct KeptRank {
  /// From 0 for the costliest.
  int64_t rank;
  int64_t weight;
};

/// About `most` of `count` things. None stands for more than a small share of those above it.
std::vector<KeptRank> graded_ranks(int64_t count, int64_t most) {
  const int64_t heaviest = ceil_div(count, most);
  const int64_t above_a_weight = std::clamp<int64_t>(most / 8, 1, 32);
  std::vector<KeptRank> kept;
  for (int64_t above = 0; above < count; above += kept.back().weight) {
    const int64_t weight = std::clamp<int64_t>(above / above_a_weight, 1, heaviest);
    kept.push_back({std::min(above + weight / 2, count - 1), weight});
  }
  return kept;
}

}  // namespace

Thinner::Thinner(const Dataset& dataset, int64_t most) : dataset_(dataset), most_(most) {
  std::vector<std::pair<int64_t, int64_t>> kept;
  for (const auto [rank, weight] : graded_ranks(dataset.size(), most))
    kept.emplace_back(dataset.by_size().rbegin()[rank], weight);
  std::ranges::sort(kept);
  std::vector<int64_t> items;
  for (const auto& [item, weight] : kept) {
    items.push_back(item);
    items_.weights.push_back(weight);
  }
  items_.sizes = dataset.all().picked(items);
  items_.items_a_part = std::ssize(items);
}

/// A pool is padded by its longest item, so thinned items would crowd the rare ones into too few
/// pools. It keeps whole pools instead.
ThinnedData Thinner::for_sampling(const Sampling& sampling) {
  constexpr int64_t kFewestParts = 4;
  const BatchSizes& all = dataset_.all();
  const int64_t count = all.count();
  if (!sorts_in_pools(sampling) || count <= most_) return items_;
  const double mean = static_cast<double>(all.total()) / static_cast<double>(count);
  const double in_a_batch =
      static_cast<double>(sampling.size) / (takes_tokens(sampling.sampler) ? mean : 1);
  const double in_pools =
      std::max(in_a_batch, 1.0) *
      static_cast<double>(kMostBatchesInAPool * std::max(kFewestPools, sampling.ranks));
  if (2 * kFewestParts * in_pools > static_cast<double>(count))
    return {all, std::vector<int64_t>(static_cast<size_t>(count), 1), count};

  if (!shuffled_) {
    std::vector<int64_t> order = dataset_.by_size();
    Random(sampling.seed, "thinning").shuffle(order);
    shuffled_ = all.picked(order);
    for (const int64_t size : shuffled_->item_sizes())
      squares_before_.push_back(squares_before_.back() +
                                static_cast<double>(size) * static_cast<double>(size));
  }
  const auto in_a_part = static_cast<int64_t>(in_pools);
  std::vector<int64_t> parts(static_cast<size_t>(count / in_a_part));
  std::iota(parts.begin(), parts.end(), 0);
  std::ranges::sort(parts, std::greater(), [&](int64_t part) {
    const auto first = squares_before_.begin() + part * in_a_part;
    return first[in_a_part] - first[0];
  });
  std::vector<int64_t> items;
  std::vector<int64_t> weights;
  for (const auto [rank, weight] :
       graded_ranks(std::ssize(parts), std::max(most_ / in_a_part, kFewestParts))) {
    for (int64_t i = 0; i < in_a_part; ++i)
      items.push_back(parts[static_cast<size_t>(rank)] * in_a_part + i);
    weights.resize(items.size(), weight);
  }
  return {shuffled_->picked(items), std::move(weights), in_a_part};
}

}  // namespace jagbench::advise

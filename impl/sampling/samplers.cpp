#include "impl/sampling/samplers.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "impl/core/bin_packing.h"
#include "impl/core/error.h"
#include "impl/core/random.h"
#include "impl/sampling/ranks.h"

namespace jagbench {
namespace {

using Items = std::vector<int64_t>;

class Epoch {
 public:
  Epoch(std::span<const int64_t> lengths, const Sampling& sampling, uint64_t epoch)
      : lengths_(lengths),
        sampling_(sampling),
        random_(sampling.seed, fmt::format("epoch {}", epoch)) {}

  Batches batches() {
    const Sampler sampler = sampling_.sampler;
    const bool keeps_order = sampling_.order == Order::given || sampler == Sampler::sequential;
    const bool is_shuffled = !keeps_order && sampler != Sampler::sorted;
    Items items(lengths_.size());
    std::iota(items.begin(), items.end(), 0);
    if (is_shuffled) random_.shuffle(items);

    Batches batches;
    if (keeps_order || sampler == Sampler::random) {
      cut(items, batches);
      split_for_ranks(batches, sampling_.ranks);
      return batches;
    }
    if (sampler == Sampler::packed) {
      batches = packed(items);
    } else {
      for (const Items& pool : sorts_in_pools(sampling_) ? pools_of(items) : Batches{items})
        cut(sorted(pool), batches);
    }
    split_for_ranks(batches, sampling_.ranks);
    if (sampling_.ranks > 1) sort_by_cost(batches, lengths_, /*padded=*/sampler != Sampler::packed);
    if (is_shuffled) shuffle_steps(batches, sampling_.ranks, random_);
    return batches;
  }

 private:
  int64_t length_of(int64_t item) const { return lengths_[static_cast<size_t>(item)]; }

  Items lengths_of(const Items& items) const {
    Items lengths(items.size());
    std::ranges::transform(items, lengths.begin(), [&](int64_t item) { return length_of(item); });
    return lengths;
  }

  /// The longest come first, so that a lack of memory shows at once.
  Items sorted(const Items& items) const {
    Items places = longest_first(lengths_of(items));
    for (int64_t& place : places) place = items[static_cast<size_t>(place)];
    return places;
  }

  /// Closes each batch when the next item would take it over the size.
  void cut(const Items& items, Batches& batches) const {
    int64_t count = 0;
    int64_t longest = 0;
    int64_t total = 0;
    const auto is_over = [&] {
      if (sampling_.sampler == Sampler::packed) return total > sampling_.size;
      if (sampling_.sampler != Sampler::token_budget) return count > sampling_.size;
      return count > sampling_.size / std::max<int64_t>(longest, 1);
    };
    for (const int64_t item : items) {
      longest = std::max(longest, length_of(item));
      total += length_of(item);
      if (++count == 1 || is_over()) {
        batches.emplace_back();
        count = 1;
        longest = total = length_of(item);
      }
      batches.back().push_back(item);
    }
  }

  Batches pools_of(const Items& items) const {
    const auto size_of = [&](int64_t item) {
      return takes_tokens(sampling_.sampler) ? length_of(item) : 1;
    };
    int64_t total = 0;
    for (const int64_t item : items) total += size_of(item);
    const int64_t pool_size =
        sampling_.size *
        std::clamp<int64_t>(total / sampling_.size / kFewestPools, 1, kMostBatchesInAPool);
    Batches pools;
    int64_t room = 0;
    for (const int64_t item : items) {
      if (room <= 0) {
        pools.emplace_back();
        room = pool_size;
      }
      pools.back().push_back(item);
      room -= size_of(item);
    }
    return pools;
  }

  Batches packed(const Items& items) const {
    const Items lengths = lengths_of(items);
    BinPacking packing = best_fit_decreasing(lengths, sampling_.size);
    if (sampling_.ranks > 1) spread_evenly(packing, lengths, sampling_.size, sampling_.ranks);
    Batches batches(static_cast<size_t>(packing.bins));
    for (size_t place = 0; place < items.size(); ++place)
      batches[static_cast<size_t>(packing.bin_of[place])].push_back(items[place]);
    return batches;
  }

  std::span<const int64_t> lengths_;
  const Sampling& sampling_;
  Random random_;
};

}  // namespace

const std::vector<std::string>& sampler_names() {
  static const std::vector<std::string> names{"random",  "sequential",   "sorted",
                                              "grouped", "token-budget", "packed"};
  return names;
}

const std::vector<std::string>& order_names() {
  static const std::vector<std::string> names{"any", "shuffled", "given"};
  return names;
}

bool respects(Sampler sampler, Order order) {
  if (order == Order::any || takes_tokens(sampler)) return true;
  if (order == Order::given) return sampler == Sampler::sequential;
  return sampler == Sampler::random || sampler == Sampler::grouped;
}

Batches make_batches(std::span<const int64_t> lengths, const Sampling& sampling, uint64_t epoch) {
  if (!respects(sampling.sampler, sampling.order)) {
    refuse("the sampler {} cannot keep to the order {}",
           quote(sampler_names()[static_cast<size_t>(sampling.sampler)]),
           quote(order_names()[static_cast<size_t>(sampling.order)]));
  }
  return Epoch(lengths, sampling, epoch).batches();
}

}  // namespace jagbench

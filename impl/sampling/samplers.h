#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace jagbench {

// Which items go together in a batch. `advise`, `jagbench sizes` and `jagbench.batches` all use
// this, and docs/samplers.md gives the rules.

enum class Sampler : uint8_t { random, sequential, sorted, grouped, token_budget, packed };
/// In the order of the enumeration.
const std::vector<std::string>& sampler_names();

/// Whether its size is a budget of tokens, and not a count of items.
constexpr bool takes_tokens(Sampler sampler) {
  return sampler == Sampler::token_budget || sampler == Sampler::packed;
}

/// What may be done to the order of the data.
enum class Order : uint8_t {
  any,
  shuffled,  ///< Each epoch must have an order of its own, as for training.
  given,     ///< Items must come as they are stored.
};
/// In the order of the enumeration.
const std::vector<std::string>& order_names();

bool respects(Sampler sampler, Order order);

struct Sampling {
  Sampler sampler = Sampler::random;
  /// Items or tokens in one rank's batch.
  int64_t size = 1;
  Order order = Order::any;
  int64_t ranks = 1;
  uint64_t seed = 0;

  bool operator==(const Sampling& other) const = default;
};

/// The most batches' worth of items that are sorted together, as in transformers.
inline constexpr int64_t kMostBatchesInAPool = 50;
/// Small data would otherwise be one pool, and so simply sorted.
inline constexpr int64_t kFewestPools = 4;

constexpr bool sorts_in_pools(const Sampling& sampling) {
  return sampling.sampler == Sampler::grouped ||
         (sampling.sampler == Sampler::token_budget && sampling.order == Order::shuffled);
}

/// The items of each batch.
using Batches = std::vector<std::vector<int64_t>>;

/// One epoch, in which each item comes exactly once. Batch `i` is for rank `i % ranks`, and every
/// rank has equally many. Refuses a sampler that does not respect the order, and items too few to
/// give each rank a batch in every step.
Batches make_batches(std::span<const int64_t> lengths, const Sampling& sampling,
                     uint64_t epoch = 0);

}  // namespace jagbench

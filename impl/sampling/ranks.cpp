#include "impl/sampling/ranks.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>
#include <tuple>
#include <utility>
#include <vector>

#include "impl/core/error.h"

namespace jagbench {
namespace {

/// The length at which attention costs as much as the rest of a transformer's layer. That is six
/// times the layer's width, so this suits widths of around 700, and others nearly as well.
constexpr double kQuadraticFrom = 4096;

double item_cost(int64_t length) {
  const auto rows = static_cast<double>(length);
  return rows * (kQuadraticFrom + rows);
}

int64_t missing_from_last_step(int64_t batches, int64_t ranks) {
  return (ranks - batches % ranks) % ranks;
}

}  // namespace

void split_for_ranks(Batches& batches, int64_t ranks) {
  Batches last_first;
  for (int64_t missing = missing_from_last_step(std::ssize(batches), ranks); missing > 0;) {
    if (batches.empty()) {
      refuse(
          "{} items in batches of this size cannot give {} ranks equally many steps, and none is "
          "dropped or repeated; use larger batches or fewer ranks",
          last_first.size(), ranks);
    }
    const std::vector<int64_t>& whole = batches.back();
    const int64_t items = std::ssize(whole);
    const int64_t parts = std::min(items, missing + 1);
    for (int64_t part = parts; part > 0; --part)
      last_first.emplace_back(whole.begin() + (part - 1) * items / parts,
                              whole.begin() + part * items / parts);
    missing -= parts - 1;
    batches.pop_back();
  }
  batches.insert(batches.end(), last_first.rbegin(), last_first.rend());
}

void sort_by_cost(Batches& batches, std::span<const int64_t> lengths, bool padded) {
  std::vector<std::pair<double, size_t>> keyed;
  keyed.reserve(batches.size());
  for (const std::vector<int64_t>& batch : batches) {
    double total = 0;
    double most = 0;
    for (const int64_t item : batch) {
      const double cost = item_cost(lengths[static_cast<size_t>(item)]);
      total += cost;
      most = std::max(most, cost);
    }
    keyed.emplace_back(padded ? -most * static_cast<double>(batch.size()) : -total, keyed.size());
  }
  std::ranges::sort(keyed);
  Batches sorted;
  sorted.reserve(batches.size());
  for (const auto& [cost, place] : keyed) sorted.push_back(std::move(batches[place]));
  batches = std::move(sorted);
}

void shuffle_steps(Batches& batches, int64_t ranks, Random& random) {
  std::vector<int64_t> steps(batches.size() / static_cast<size_t>(ranks));
  std::iota(steps.begin(), steps.end(), 0);
  random.shuffle(steps);
  Batches shuffled;
  shuffled.reserve(batches.size());
  for (const int64_t step : steps) {
    // A step's costliest batch would otherwise always fall to the first rank.
    const int64_t turn = random.below(ranks);
    for (int64_t rank = 0; rank < ranks; ++rank)
      shuffled.push_back(
          std::move(batches[static_cast<size_t>(step * ranks + (rank + turn) % ranks)]));
  }
  batches = std::move(shuffled);
}

void spread_evenly(BinPacking& packing, std::span<const int64_t> lengths, int64_t capacity,
                   int64_t ranks) {
  BinPacking even{packing.bin_of, packing.bins + missing_from_last_step(packing.bins, ranks)};
  if (even.bins > std::ssize(lengths)) return;
  // Its tokens, its items and its number. The count keeps empty items from leaving a bin without
  // any.
  using Bin = std::tuple<int64_t, int64_t, int64_t>;
  std::priority_queue<Bin, std::vector<Bin>, std::greater<>> emptiest;
  for (int64_t bin = 0; bin < even.bins; ++bin) emptiest.emplace(0, 0, bin);
  for (const int64_t item : longest_first(lengths)) {
    const auto [tokens, items, bin] = emptiest.top();
    const int64_t length = lengths[static_cast<size_t>(item)];
    if (items > 0 && tokens + length > capacity) return;
    emptiest.pop();
    emptiest.emplace(tokens + length, items + 1, bin);
    even.bin_of[static_cast<size_t>(item)] = bin;
  }
  packing = std::move(even);
}

}  // namespace jagbench

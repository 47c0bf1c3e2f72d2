#include "impl/core/bin_packing.h"

#include <algorithm>
#include <map>
#include <utility>

namespace jagbench {

std::vector<int64_t> longest_first(std::span<const int64_t> lengths) {
  // Keys beside their items sort several times faster than items that look their keys up.
  std::vector<std::pair<int64_t, int64_t>> keyed;
  keyed.reserve(lengths.size());
  for (const int64_t length : lengths) keyed.emplace_back(-length, std::ssize(keyed));
  std::ranges::sort(keyed);
  std::vector<int64_t> items(keyed.size());
  std::ranges::transform(keyed, items.begin(), [](const auto& entry) { return entry.second; });
  return items;
}

BinPacking best_fit_decreasing(std::span<const int64_t> lengths, int64_t capacity) {
  BinPacking packing{std::vector<int64_t>(lengths.size())};
  std::map<int64_t, std::vector<int64_t>> bins_by_room;
  for (const int64_t item : longest_first(lengths)) {
    const int64_t length = lengths[static_cast<size_t>(item)];
    int64_t& bin = packing.bin_of[static_cast<size_t>(item)];
    int64_t room = capacity;
    if (const auto fullest = bins_by_room.lower_bound(length); fullest != bins_by_room.end()) {
      room = fullest->first;
      bin = fullest->second.back();
      fullest->second.pop_back();
      if (fullest->second.empty()) bins_by_room.erase(fullest);
    } else {
      bin = packing.bins++;
    }
    if (length <= room) bins_by_room[room - length].push_back(bin);
  }
  return packing;
}

}  // namespace jagbench

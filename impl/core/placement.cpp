#include "impl/core/placement.h"

#include <atomic>
#include <mutex>
#include <random>

namespace jagbench {
namespace {

/// A buffer that is placed takes a page more, which a list of a million items cannot afford.
constexpr int64_t kMostSmallPlaced = 256;
constexpr int64_t kLargestSmall = 16 * kPlacementBytes;

struct Placer {
  std::atomic<bool> on = false;
  std::mutex mutex;
  std::optional<std::mt19937_64> random;
  int64_t small_placed = 0;
} placer;

}  // namespace

void vary_placement(uint64_t seed) {
  const std::lock_guard lock(placer.mutex);
  placer.random.emplace(seed);
  placer.small_placed = 0;
  placer.on = true;
}

std::optional<int64_t> next_placement(int64_t bytes) {
  if (!placer.on) return std::nullopt;
  const std::lock_guard lock(placer.mutex);
  if (bytes <= kLargestSmall && ++placer.small_placed > kMostSmallPlaced) return std::nullopt;
  return static_cast<int64_t>(placer.random.value()() % (kPlacementBytes / 64) * 64);
}

}  // namespace jagbench

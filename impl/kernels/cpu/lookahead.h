#pragma once

#include <cstdint>

#include "impl/kernels/cpu/scratch.h"

namespace jagbench::cpu {

/// Prefetches memory in order, ahead of a loop that visits it in another order or in bursts. The
/// hardware's prefetcher loses track of such loops, which then get half of the bandwidth.
class Lookahead {
 public:
  /// Starts `distance` bytes after `start`. It may run past any allocation: prefetches never fault.
  Lookahead(const void* start, int64_t distance)
      : next_(reinterpret_cast<uintptr_t>(start) + static_cast<uintptr_t>(distance)) {}

  /// The loop has dealt with `bytes` more.
  [[gnu::always_inline]] void advance(int64_t bytes) {
    for (int64_t offset = 0; offset < bytes; offset += kLineBytes) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not leave its array.
      __builtin_prefetch(reinterpret_cast<const void*>(next_ + static_cast<uintptr_t>(offset)));
    }
    // Or GCC finds that a function which only prefetches does nothing, and drops its calls.
    asm volatile("");
    next_ += static_cast<uintptr_t>(bytes);
  }

 private:
  uintptr_t next_;
};

constexpr int64_t kFetchDistance = 2048;  ///< In bytes.
/// For the only array that a loop reads, beside streaming stores.
constexpr int64_t kStreamingFetchDistance = 8192;

/// For a loop that is about to visit `count` elements of each array, in order. The hardware's
/// prefetcher stops at each page, and a core that waits on arithmetic or on stores is slow to start
/// it again.
template <class... Elements>
[[gnu::always_inline]] inline void fetch_ahead(int64_t count, const Elements*... arrays) {
  (Lookahead(arrays, kFetchDistance).advance(count * int64_t{sizeof(Elements)}), ...);
}

}  // namespace jagbench::cpu

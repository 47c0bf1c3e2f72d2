#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "impl/kernels/cpu/scratch.h"
#include "impl/kernels/kernel.h"

// Writing results that the cache could not keep. An ordinary store first reads its line from
// memory; a streaming one does not.
namespace jagbench::cpu {

enum class Stores : uint8_t {
  cached,
  prefetched,  ///< Ordinary stores, to lines that were asked for ahead.
  streaming,
};

/// Cached unless the operands, padding included, would crowd the cache.
Stores stores_for(const KernelSetup& setup);

/// Whether the operands come from memory, on a CPU whose own prefetcher gives twice the rate of
/// ours if they are read in order.
bool reads_in_order(const KernelSetup& setup);

/// The same for a kernel that writes next to nothing, where it holds on more CPUs.
bool reads_best_unaided(const KernelSetup& setup);

/// Then prefetches only cost time: a tenth, in a small product.
bool stays_in_l2(const KernelSetup& setup);

/// Nothing else is sure to show this thread's streaming stores to others. It is called around each
/// fork and at the end of a run: after every launch, it would cost a loop over short items a tenth.
inline void publish_streamed_stores() {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

/// The first and the end of those elements of an array that fill cache lines. Only they are
/// streamed: a part of a line would have to be merged in memory.
template <class T>
std::pair<int64_t, int64_t> whole_lines(const T* array, int64_t count) {
  const auto to_next =
      static_cast<int64_t>(-reinterpret_cast<uintptr_t>(array) % kLineBytes / sizeof(T));
  const int64_t first = std::min(count, to_next);
  return {first, count - (count - first) % kLineElements<T>};
}

void copy_bytes(const std::byte* from, int64_t bytes, std::byte* to, Stores stores);
void zero_bytes(int64_t bytes, std::byte* to, Stores stores);

}  // namespace jagbench::cpu

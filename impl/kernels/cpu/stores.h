#pragma once

#include <cstddef>
#include <cstdint>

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

/// Other threads see streamed bytes once `for_each_part` has returned.
void copy_bytes(const std::byte* from, int64_t bytes, std::byte* to, Stores stores);
void zero_bytes(int64_t bytes, std::byte* to, Stores stores);

}  // namespace jagbench::cpu

#pragma once

#include <cstddef>
#include <cstdint>

#include "impl/core/dtype.h"
#include "impl/kernels/cpu/lookahead.h"

// Loops that only move memory or only multiply, to find what one core can do.
namespace jagbench::cpu {

/// Arrays of one length that are walked in step: those that are read, then those that are updated
/// in place, then those that are written.
struct Streams {
  static constexpr int kMost = 8;
  /// Of each array at a time.
  static constexpr int64_t kStepBytes = 256;

  int read = 0;
  int updated = 0;
  int written = 0;
  /// Whether those that are written bypass the cache.
  bool streaming_stores = false;
  /// The last part of each of those is written with zeros, which AMD's memory system takes nearly
  /// three times as fast as other bytes.
  double zero_share = 0;
  /// In bytes. 0 for no prefetches: some CPUs are faster when left to their own prefetcher.
  int64_t fetch_distance = kFetchDistance;
  /// A cache line of each array at a time, which Zen 5 updates a tenth faster than a whole step.
  bool line_by_line = false;

  int count() const { return read + updated + written; }
};

/// The arrays hold floats, start on cache lines and lie `apart` bytes apart. `bytes` of each are
/// visited, in whole steps.
void walk_streams(const Streams& streams, std::byte* first, int64_t apart, int64_t bytes);

/// About 0.1 ms of the fastest multiply-adds that kernels have for `dtype`, in registers. Returns
/// the floating-point operations.
double multiply_in_registers(DType dtype);

}  // namespace jagbench::cpu

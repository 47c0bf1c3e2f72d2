#pragma once

#include <cstddef>
#include <cstdint>

#include "impl/kernels/cuda/driver.h"
#include "target/intrinsics.cuh"

#define JAGBENCH_DEVICE __device__ __forceinline__

// A launch as a kernel sees it.
namespace jagbench::cuda {

template <class T>
__host__ JAGBENCH_DEVICE constexpr T least(T a, T b) {
  return b < a ? b : a;
}
template <class T>
__host__ JAGBENCH_DEVICE constexpr T greatest(T a, T b) {
  return a < b ? b : a;
}

JAGBENCH_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
JAGBENCH_DEVICE int lane_index() { return thread_index() % kWarp; }
JAGBENCH_DEVICE int64_t block_index() { return blockIdx.x; }

/// The last index in [low, high) for which `holds`, which it must for `low` and then up to a point.
template <class Predicate>
JAGBENCH_DEVICE int64_t last_where(int64_t low, int64_t high, Predicate holds) {
  while (high - low > 1) {
    const int64_t middle = low + ((high - low) >> 1);
    if (holds(middle)) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

struct Place {
  int64_t segment;
  int64_t row;
};

/// The GPU's `Segments`. Offsets start at 0.
struct Rows {
  std::byte* base;
  std::byte* const* starts;
  const int64_t* offsets;
  const int64_t* first_rows;
  const uint8_t* mask;
  int64_t count;
  int64_t uniform_rows;
  int64_t row_bytes;
  int64_t pitch;
  int64_t shift;

  JAGBENCH_DEVICE int64_t before(int64_t segment) const {
    return offsets != nullptr ? at(offsets, segment) : segment * uniform_rows;
  }
  JAGBENCH_DEVICE int64_t rows(int64_t segment) const {
    return offsets != nullptr ? at(offsets, segment + 1) - at(offsets, segment) : uniform_rows;
  }

  template <class T>
  JAGBENCH_DEVICE T* data(int64_t segment, int64_t row = 0) const {
    if (starts == nullptr) row += first_rows != nullptr ? at(first_rows, segment) : before(segment);
    std::byte* start = starts != nullptr ? at(starts, segment) : base;
    return reinterpret_cast<T*>(known_global(start) + row * row_bytes);
  }
  template <class T>
  JAGBENCH_DEVICE T* data(Place place) const {
    return data<T>(place.segment, place.row);
  }

  /// Null when all rows are real.
  JAGBENCH_DEVICE const uint8_t* mask_of(int64_t segment) const {
    return mask != nullptr ? mask + segment * uniform_rows : nullptr;
  }
  /// By the mask, whose real rows come first. Only for ops that need a length, not to skip work.
  JAGBENCH_DEVICE int64_t real_rows(int64_t segment) const {
    if (mask == nullptr) return rows(segment);
    const uint8_t* marks = mask_of(segment);
    return last_where(0, uniform_rows + 1, [&](int64_t n) { return at(marks, n - 1) != 0; });
  }

  /// The same, given what `RealLengths` made of these rows.
  JAGBENCH_DEVICE int64_t real_rows(int64_t segment, const int64_t* lengths) const {
    return lengths != nullptr ? at(lengths, segment) : rows(segment);
  }

  /// Of a row that is counted through all the segments.
  JAGBENCH_DEVICE Place place_of(int64_t row) const {
    const int64_t segment = last_where(0, count, [&](int64_t s) { return before(s) <= row; });
    return {segment, row - before(segment)};
  }
};

/// Not 0 for a real row. Unlike a test of it, loading it does not make the thread wait.
JAGBENCH_DEVICE uint32_t mark_of(const uint8_t* mask, int64_t row) {
  return mask != nullptr ? at(mask, row) : 1;
}
JAGBENCH_DEVICE bool is_real(const uint8_t* mask, int64_t row) { return mark_of(mask, row) != 0; }

/// Index it only with constants, which keeps it in registers.
template <size_t kOperands>
struct Batch {
  Rows operands[kOperands];
  int64_t first_item;
  const int64_t* items;

  JAGBENCH_DEVICE const Rows& operator[](size_t operand) const { return operands[operand]; }
  JAGBENCH_DEVICE int64_t item(int64_t segment) const {
    return items != nullptr ? at(items, segment) : first_item + segment;
  }
};

}  // namespace jagbench::cuda

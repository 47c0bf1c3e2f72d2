#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace jagbench {

/// Where one ragged operand's rows are during one launch. A segment is an item as its strategy
/// stores it, padding included; its rows are contiguous. This is all that a kernel knows of a
/// layout.
struct Segments {
  int64_t count = 0;
  int64_t row_bytes = 0;

  /// The first segment, when each follows the one before it. Otherwise `starts` has a pointer each.
  std::byte* base = nullptr;
  std::byte* const* starts = nullptr;

  /// `count + 1` running totals of rows. Null when every segment has `uniform_rows`.
  const int64_t* offsets = nullptr;
  int64_t uniform_rows = 0;

  /// One byte a row, 1 for a real row and 0 for padding. Null when all rows are real. A kernel must
  /// compute masked rows and select afterwards: skipping them would make padding look free.
  const uint8_t* mask = nullptr;

  int64_t rows_before(int64_t segment) const {
    return offsets != nullptr ? offsets[segment] - offsets[0] : segment * uniform_rows;
  }
  int64_t rows(int64_t segment) const {
    return offsets != nullptr ? offsets[segment + 1] - offsets[segment] : uniform_rows;
  }
  int64_t total_rows() const { return rows_before(count); }
  /// The segment that holds `row`, counting through all segments. There must be such a row.
  int64_t segment_of_row(int64_t row) const {
    if (offsets == nullptr) return row / uniform_rows;
    return std::upper_bound(offsets, offsets + count, offsets[0] + row) - offsets - 1;
  }

  template <class T>
  T* data(int64_t segment, int64_t row = 0) const {
    std::byte* start =
        starts != nullptr ? starts[segment] : base + rows_before(segment) * row_bytes;
    return reinterpret_cast<T*>(start + row * row_bytes);
  }
  const uint8_t* mask_of(int64_t segment, int64_t row = 0) const {
    return mask != nullptr ? mask + rows_before(segment) + row : nullptr;
  }

  /// For kernels that treat all rows alike: one long segment, if the layout has no gaps.
  Segments merged() const {
    if (starts != nullptr) return *this;
    return {.count = 1,
            .row_bytes = row_bytes,
            .base = base,
            .uniform_rows = total_rows(),
            .mask = mask};
  }
};

/// One call of a kernel, on some or all of a batch's items.
struct Launch {
  /// The ragged inputs and then the ragged outputs, in the problem's order, all in one layout.
  std::span<const Segments> operands;
  int64_t first_item = 0;
  /// The item that each segment holds, where they are not consecutive from `first_item`.
  const int64_t* items = nullptr;

  int64_t item(int64_t segment) const {
    return items != nullptr ? items[segment] : first_item + segment;
  }
};

}  // namespace jagbench

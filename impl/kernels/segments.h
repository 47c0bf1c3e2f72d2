#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>

#include "impl/core/tensor.h"

namespace jagbench {

/// Rows [begin, end) of a segment.
struct alignas(8) RowSpan {
  int32_t begin;
  int32_t end;
};

/// Where one ragged operand's rows are during one launch. A segment is an item as its strategy
/// stores it, padding included. This is all that a kernel knows of a layout.
struct Segments {
  int64_t count = 0;
  int64_t row_bytes = 0;

  /// The first segment, when each follows the one before it. Otherwise `starts` has a pointer each.
  std::byte* base = nullptr;
  std::byte* const* starts = nullptr;

  /// With holes between segments, the row after `base` at which each starts.
  const int64_t* first_rows = nullptr;
  /// Null when rows are contiguous. Otherwise the strided tensors that hold them: one for each of
  /// `starts`, or else one that begins at `base`. Then `data` does not apply.
  const Tensor* views = nullptr;
  /// The launch's segment that is this operand's first, for one that has only some of the items.
  int64_t shift = 0;

  /// `count + 1` running totals of rows. Null when every segment has `uniform_rows`.
  const int64_t* offsets = nullptr;
  int64_t uniform_rows = 0;

  /// One byte a row, 1 for a real row and 0 for padding. Null when all rows are real. A kernel must
  /// compute masked rows and select afterwards: skipping them would make padding look free.
  const uint8_t* mask = nullptr;
  /// A block-diagonal mask, for attention on segments that each hold several items: for each row,
  /// the rows of its own item, or none for padding. As with `mask`, a kernel must compute the
  /// scores outside a block and select afterwards.
  const RowSpan* blocks = nullptr;
  /// Beside `blocks`, for the queries: each row's own item among the keys.
  const RowSpan* key_blocks = nullptr;

  /// For a planar operand that is padded: the rows, which are pixels, in each line of a segment.
  /// Otherwise 0, and each item's lines are as long as it is wide.
  int64_t pitch = 0;

  /// On a GPU the rows and the masks are there, `views` is null, and the arrays above stay on the
  /// host. These are the GPU's copies. An array without one travels in the kernel's arguments.
  const int64_t* gpu_offsets = nullptr;
  const int64_t* gpu_first_rows = nullptr;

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

  /// Counted from `base`, or within the segment's own view.
  int64_t first_row(int64_t segment) const {
    if (starts != nullptr) return 0;
    return first_rows != nullptr ? first_rows[segment] : rows_before(segment);
  }
  const Tensor& view(int64_t segment) const { return views[starts != nullptr ? segment : 0]; }
  /// Of rows [begin, end) of a segment, those that the mask marks.
  int64_t real_rows(int64_t segment, int64_t begin, int64_t end) const {
    if (mask == nullptr) return end - begin;
    return std::accumulate(mask_of(segment, begin), mask_of(segment, end), int64_t{0});
  }
  int64_t real_rows(int64_t segment) const { return real_rows(segment, 0, rows(segment)); }

  template <class T>
  T* data(int64_t segment, int64_t row = 0) const {
    std::byte* start = starts != nullptr ? starts[segment] : base + first_row(segment) * row_bytes;
    return reinterpret_cast<T*>(start + row * row_bytes);
  }
  const uint8_t* mask_of(int64_t segment, int64_t row = 0) const {
    return mask != nullptr ? mask + rows_before(segment) + row : nullptr;
  }
  const RowSpan* blocks_of(int64_t segment, int64_t row = 0) const {
    return blocks != nullptr ? blocks + rows_before(segment) + row : nullptr;
  }

  const RowSpan* key_blocks_of(int64_t segment, int64_t row = 0) const {
    return key_blocks != nullptr ? key_blocks + rows_before(segment) + row : nullptr;
  }
  int64_t pitch_or(int64_t width) const { return pitch > 0 ? pitch : width; }

  bool has_gaps() const { return starts != nullptr || first_rows != nullptr; }
  /// For kernels that treat all rows alike: one long segment. There must be no gaps.
  void merge() {
    uniform_rows = total_rows();
    count = 1;
    offsets = gpu_offsets = nullptr;
  }
};

/// One call of a kernel, on some or all of a batch's items.
struct Launch {
  /// The ragged inputs and then the ragged outputs, in the problem's order.
  std::span<const Segments> operands;
  int64_t first_item = 0;
  /// The item that each segment holds, where they are not consecutive from `first_item`.
  const int64_t* items = nullptr;
  const int64_t* gpu_items = nullptr;

  int64_t item(int64_t segment) const {
    return items != nullptr ? items[segment] : first_item + segment;
  }
};

}  // namespace jagbench

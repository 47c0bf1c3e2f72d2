#pragma once

#include <algorithm>
#include <cstring>
#include <functional>

#include "impl/kernels/cpu/convert.h"
#include "impl/kernels/cpu/fetch_queue.h"
#include "impl/kernels/cpu/lookahead.h"
#include "impl/kernels/cpu/scratch.h"
#include "impl/kernels/cpu/transposes.h"
#include "impl/kernels/segments.h"

// For kernels that work on blocks of a matrix, where RowIO gives whole rows.
namespace jagbench::cpu {

/// A matrix of any float type and strides. Steps are in elements.
struct MatrixView {
  std::byte* data;
  DType dtype;
  int64_t row_step;
  int64_t column_step = 1;

  MatrixView at(int64_t row, int64_t column = 0) const {
    return {data + (row * row_step + column * column_step) * size_of(dtype), dtype, row_step,
            column_step};
  }
  MatrixView transposed() const { return {data, dtype, column_step, row_step}; }

  /// Adds a block to what is to be fetched, if its rows are contiguous.
  void queue(int64_t rows, int64_t columns, FetchQueue& upcoming) const {
    if (column_step == 1)
      upcoming.add(data, row_step * size_of(dtype), rows, columns * size_of(dtype));
  }

  /// Whether its rows are arrays of A.
  template <class A>
  bool has_plain_rows() const {
    return dtype == kDTypeOf<A> && column_step == 1;
  }
  template <class A>
  A* elements() const {
    return reinterpret_cast<A*>(data);
  }
};

template <class A>
MatrixView view_of(const A* data, int64_t row_step) {
  return {reinterpret_cast<std::byte*>(const_cast<A*>(data)), kDTypeOf<A>, row_step};
}

/// The last two dims of a contiguous tensor.
inline MatrixView view_of(const Tensor& dense) {
  return {dense.data(), dense.dtype(), dense.shape()[dense.rank() - 1]};
}

/// A segment of items <L, D>; or one head, of `head_size` columns, of items <L, heads, E>.
MatrixView view_of(const Segments& segments, int64_t segment, DType dtype, int64_t head = 0,
                   int64_t head_size = 0);

/// Between matrices of one dtype.
void copy_block(const MatrixView& from, int64_t rows, int64_t columns, const MatrixView& to);

template <class A>
void load_block(const MatrixView& from, int64_t rows, int64_t columns, A* to, int64_t to_step);
/// For a transposed view of floats, a faster `load_block` that also fills each row with zeros up to
/// a whole vector. Returns false, having done nothing, for any other view.
template <class A>
bool load_transposed(const MatrixView& from, int64_t rows, int64_t columns, A* to,
                     int64_t to_step) {
  if constexpr (std::is_same_v<A, float>) {
    if (from.dtype != DType::f32 || from.row_step != 1 || from.column_step == 1 || rows < 4)
      return false;
    transpose_to_vectors(from.elements<A>(), from.column_step, columns, rows, to, to_step);
    return true;
  }
  return false;
}

/// Rounds once.
template <class A>
void store_block(const A* from, int64_t from_step, int64_t rows, int64_t columns,
                 const MatrixView& to);

/// Workspace of `count` matrices. Rows are an odd number of cache lines apart, so that a column of
/// them spreads over all of a cache's sets.
template <class A>
class Sheets {
 public:
  Sheets(const Allocator& allocator, int64_t count, int64_t rows, int64_t columns)
      : step_((ceil_div(columns, kLineElements<A>) | 1) * kLineElements<A>),
        sheets_(allocator, count, checked_product(rows, step_)) {}

  int64_t step() const { return step_; }
  A* row(int64_t sheet, int64_t row = 0) const { return sheets_[sheet] + row * step_; }

  /// Into the rows from `place` on, with zeros up to a whole vector. Rows that `mask` does not mark
  /// become zeros.
  A* load(int64_t sheet, const MatrixView& from, int64_t rows, int64_t columns, int64_t place = 0,
          const uint8_t* mask = nullptr) const {
    if (!load_transposed(from, rows, columns, row(sheet, place), step_)) {
      clear_last_lines(sheet, place, rows, columns);
      load_block(from, rows, columns, row(sheet, place), step_);
    }
    for (int64_t i = 0; mask != nullptr && i < rows; ++i) {
      if (mask[i] == 0) std::fill_n(row(sheet, place + i), columns, 0);
    }
    return row(sheet, place);
  }

  /// Adds rows [first, end) of sheets 1 to `count - 1` to those of sheet 0.
  void add_into_first(int count, int64_t first, int64_t end, int64_t columns) const {
    for (int sheet = 1; sheet < count; ++sheet) {
      for (int64_t i = first; i < end; ++i)
        std::transform(row(0, i), row(0, i) + columns, row(sheet, i), row(0, i), std::plus());
    }
  }

  /// Before rows are filled. The spare lanes after `columns` are multiplied and dropped, and stale
  /// bits there could be subnormal numbers, which are slow.
  void clear_last_lines(int64_t sheet, int64_t first, int64_t rows, int64_t columns) const {
    const int64_t partial = columns % kLineElements<A>;
    for (int64_t i = 0; partial > 0 && i < rows; ++i)
      std::memset(row(sheet, first + i) + columns - partial, 0, kLineBytes);
  }

 private:
  int64_t step_;
  Scratch<A> sheets_;
};

}  // namespace jagbench::cpu

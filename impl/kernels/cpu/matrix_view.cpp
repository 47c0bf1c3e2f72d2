#include "impl/kernels/cpu/matrix_view.h"

#include "impl/kernels/cpu/strided_rows.h"

namespace jagbench::cpu {
namespace {

/// 16-bit elements that are also strided pass through a square of this side.
constexpr int64_t kSide = 64;

/// Calls `visit(row, column, height, width, square)` for the squares that cover a block.
template <class Visit>
void for_each_square(int64_t rows, int64_t columns, DType dtype, const Visit& visit) {
  uint16_t elements[kSide * kSide];
  const MatrixView square{reinterpret_cast<std::byte*>(elements), dtype, kSide};
  for (int64_t row = 0; row < rows; row += kSide) {
    for (int64_t column = 0; column < columns; column += kSide)
      visit(row, column, std::min(kSide, rows - row), std::min(kSide, columns - column), square);
  }
}

}  // namespace

void copy_block(const MatrixView& from, int64_t rows, int64_t columns, const MatrixView& to) {
  if (rows == 0 || columns == 0) return;
  if (from.column_step == 1 && to.column_step != 1 && to.row_step == 1)
    return copy_block(from.transposed(), columns, rows, to.transposed());
  // Whole lines of floats have a faster way, which would write past a part of one.
  const int64_t lines = columns - columns % kLineElements<float>;
  if (to.has_plain_rows<float>() && lines > 0 &&
      load_transposed(from, rows, lines, to.elements<float>(), to.row_step))
    return copy_block(from.at(0, lines), rows, columns - lines, to.at(0, lines));
  if (from.column_step != 1 || to.column_step != 1) {
    return copy_strided({rows, columns}, from.dtype, from.data, {from.row_step, from.column_step},
                        to.data, {to.row_step, to.column_step});
  }
  const int64_t size = size_of(from.dtype);
  copy_rows(from.data, from.row_step * size, rows, columns * size, to.data, to.row_step * size);
}

MatrixView view_of(const Segments& segments, int64_t segment, DType dtype, int64_t head,
                   int64_t head_size) {
  if (segments.views == nullptr) {
    const MatrixView rows{segments.data<std::byte>(segment), dtype,
                          segments.row_bytes / size_of(dtype)};
    return rows.at(0, head * head_size);
  }
  const Tensor& view = segments.view(segment);
  const Dims& steps = view.strides();
  const MatrixView rows{view.data() + head * steps[1] * size_of(dtype), dtype, steps[0],
                        steps[view.rank() - 1]};
  return rows.at(segments.first_row(segment));
}

template <class A>
void load_block(const MatrixView& from, int64_t rows, int64_t columns, A* to, int64_t to_step) {
  if (rows == 0 || columns == 0) return;
  if (from.dtype == kDTypeOf<A>) return copy_block(from, rows, columns, view_of(to, to_step));
  if (from.column_step == 1) {
    if constexpr (std::is_same_v<A, float>)
      return widen_rows(from.dtype, from.data, from.row_step, rows, columns, to, to_step);
    for (int64_t row = 0; row < rows; ++row)
      widen(from.dtype, from.at(row).data, columns, to + row * to_step);
    return;
  }
  for_each_square(
      rows, columns, from.dtype,
      [&](int64_t row, int64_t column, int64_t height, int64_t width, const MatrixView& square) {
        copy_block(from.at(row, column), height, width, square);
        load_block(square, height, width, to + row * to_step + column, to_step);
      });
}

template <class A>
void store_block(const A* from, int64_t from_step, int64_t rows, int64_t columns,
                 const MatrixView& to) {
  if (rows == 0 || columns == 0) return;
  if (to.dtype == kDTypeOf<A>) return copy_block(view_of(from, from_step), rows, columns, to);
  if (to.column_step == 1) {
    if constexpr (std::is_same_v<A, float>)
      return narrow_rows(from, from_step, rows, columns, to.dtype, to.data, to.row_step);
    for (int64_t row = 0; row < rows; ++row)
      narrow(from + row * from_step, columns, to.dtype, to.at(row).data);
    return;
  }
  for_each_square(
      rows, columns, to.dtype,
      [&](int64_t row, int64_t column, int64_t height, int64_t width, const MatrixView& square) {
        store_block(from + row * from_step + column, from_step, height, width, square);
        copy_block(square, height, width, to.at(row, column));
      });
}

template void load_block(const MatrixView&, int64_t, int64_t, float*, int64_t);
template void load_block(const MatrixView&, int64_t, int64_t, double*, int64_t);
template void store_block(const float*, int64_t, int64_t, int64_t, const MatrixView&);
template void store_block(const double*, int64_t, int64_t, int64_t, const MatrixView&);

}  // namespace jagbench::cpu

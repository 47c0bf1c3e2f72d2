#pragma once

#include "impl/kernels/cuda/kernels.h"
#include "impl/ops/families.h"

// Launches that other ops are built from. Segments must have the same items.
namespace jagbench::cuda {

/// Applies `function` to `count` contiguous elements.
void apply_in_place(Function function, DType dtype, std::byte* elements, int64_t count);

/// Copies each row of `from` to `to`. With `zero_padding`, masked rows become zeros.
void copy_rows(DType dtype, const Segments& from, const Segments& to, bool zero_padding);

/// Writes `row` to every row of `to`.
void repeat_row(DType dtype, const std::byte* row, const Segments& to);

struct Normalisation {
  const std::byte* weight;
  const std::byte* bias;  ///< May be null.
  float eps;
};
/// y = layer_norm(x + branch), where `branch` is null or has all the launch's rows in turn.
void normalise(DType dtype, const Normalisation& how, const Segments& x, const std::byte* branch,
               const Segments& y);

/// An operand with its rows one after another, as a matrix product needs them.
class DenseRows {
 public:
  /// With `summed`, the product will sum over rows, so padding must not stay as it is.
  DenseRows(const KernelSetup& setup, std::string_view name, bool summed)
      : dtype_(setup.problem.dtype()), zero_padding_(summed && setup.masked) {
    if (zero_padding_ || setup.gaps)
      copy_ = workspace(setup, {setup.largest_launch.rows, width_of(setup, name)}, dtype_);
  }

  /// `rows` themselves if they will do, and otherwise room for them.
  Segments place_for(const Segments& rows) const {
    return needs_copy(rows) ? rows_like(rows, copy_.data(), rows.row_bytes) : rows;
  }
  /// The same, holding their elements.
  Segments operator()(const Segments& rows) const {
    if (needs_copy(rows)) copy_rows(dtype_, rows, place_for(rows), zero_padding_);
    return place_for(rows);
  }

 private:
  bool needs_copy(const Segments& rows) const { return zero_padding_ || rows.has_gaps(); }

  DType dtype_;
  bool zero_padding_;
  Tensor copy_;
};

/// Rounds `count` floats to `dtype`.
void round_floats(const float* from, DType dtype, std::byte* to, int64_t count);

/// Contiguous rows, as one segment.
inline Segments flat_rows(std::byte* base, int64_t rows, int64_t row_bytes) {
  return {.count = 1, .row_bytes = row_bytes, .base = base, .uniform_rows = rows};
}

}  // namespace jagbench::cuda

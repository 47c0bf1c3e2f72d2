#pragma once

#include "impl/kernels/cpu/gemm.h"
#include "impl/kernels/cpu/matrix_view.h"

// Products in bf16, for a CPU that multiplies two of its elements at a time. Neighbours along the
// depth pass through the GEMM as one float, with a 0 after the last if the depth is odd. The CPU
// takes subnormal numbers for 0, so whatever holds one is multiplied in another, slower way.

namespace jagbench::cpu {

using MultiplyPairs = decltype(Gemm<float>::multiply_rows);

/// Null unless `dtype` is bf16 and pairs are faster here than floats.
MultiplyPairs pair_multiplier(DType dtype);

/// For tests: kernels that are made from now on multiply pairs on any CPU, with a model of the
/// instruction. Affects the process.
void simulate_pairs(bool simulate);

inline int64_t pairs_in(int64_t depth) { return ceil_div(depth, 2); }

/// Makes a right operand of `depth` rows of bf16, or of floats, which are rounded. Returns whether
/// it has a subnormal number. Rows of `to` are filled with zeros up to `to_step`.
bool pack_pairs(const MatrixView& from, int64_t depth, int64_t columns, float* to, int64_t to_step);

/// Rounds a left row.
void narrow_to_pairs(const float* from, int64_t depth, float* to);

/// Up to kBlockRows left rows, each multiplied in the way that it needs. `left` must outlive this.
class PairedRows {
 public:
  /// Only the first `pairs` pairs of each may be multiplied.
  PairedRows(MultiplyPairs multiplier, const float* const* left, int64_t rows, int64_t pairs,
             bool right_has_subnormal);

  void multiply(const Product<float>& product, float* const* out) const;

 private:
  MultiplyPairs multiplier_;
  const float* const* left_;
  int64_t rows_;
  /// A bit for each row.
  uint64_t subnormal_ = 0;
  static_assert(kBlockRows < 64);
};

}  // namespace jagbench::cpu

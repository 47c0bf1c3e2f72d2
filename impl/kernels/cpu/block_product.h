#pragma once

#include "impl/kernels/cpu/bf16_pairs.h"
#include "impl/kernels/cpu/matrix_view.h"
#include "impl/kernels/kernel.h"

namespace jagbench::cpu {

/// `rows` by `depth`, times `depth` by `columns`.
struct Factors {
  MatrixView left;
  MatrixView right;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  /// If not null, a byte for each step of the depth; 0 leaves that step out.
  const uint8_t* mask = nullptr;
};

/// Products of matrices that are used once, so that there is nothing to gain by packing them ahead.
/// Each thread copies what it must into sheets of its own, a block at a time.
template <class A>
class BlockProduct {
 public:
  static constexpr int64_t kRows = 4 * kBlockRows;
  static constexpr int64_t kColumns = 256;

  /// For products of up to this size.
  BlockProduct(const KernelSetup& setup, int64_t rows, int64_t depth, int64_t columns);

  void multiply(int part, const Factors& factors, const MatrixView& out) const;

  /// Of at most kRows by kColumns, into the thread's `result()`.
  void multiply_into_result(int part, const Factors& factors) const;
  const Sheets<A>& result() const { return result_; }

 private:
  static bool reads_right_in_place(const Factors& factors);
  /// `out_columns` may be the factors' columns rounded up to whole vectors.
  void multiply_block(int part, const Factors& factors, A* out, int64_t out_step,
                      int64_t out_columns) const;
  void multiply_in_pairs(int part, const Factors& factors, float* out,
                         int64_t out_step) const requires std::is_same_v<A, float>;

  Gemm<A> gemm_;
  MultiplyPairs pairs_;
  Sheets<A> left_;
  Sheets<A> right_;
  Sheets<A> result_;
};

extern template class BlockProduct<float>;
extern template class BlockProduct<double>;

}  // namespace jagbench::cpu

#pragma once

#include <string_view>

#include "impl/kernels/constant_weight.h"
#include "impl/kernels/cpu/bf16_pairs.h"
#include "impl/kernels/cpu/parallel.h"

namespace jagbench::cpu {

/// A shared matrix of `depth` by `columns` and its bias, cut into the micro-kernel's panels. In
/// bf16 the panels hold pairs where those are faster, and left rows are then rounded to bf16.
template <class A>
class PackedWeight {
 public:
  /// `weight` is a view of the dense input `name`. The bias is one row, or has no data.
  PackedWeight(const KernelSetup& setup, std::string_view name, MatrixView weight, MatrixView bias,
               int64_t depth, int64_t columns);

  /// The dense input `weight`, (N, K), as a linear layer applies it; or some of its N rows.
  static PackedWeight of_layer(const KernelSetup& setup, std::string_view weight,
                               std::string_view bias, int64_t first = 0, int64_t count = -1);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  int64_t panel_columns() const { return gemm_.panel_columns; }
  int64_t panel_count() const { return ceil_div(columns_, panel_columns()); }
  double row_ns() const {
    return kMultiplyAddNs * static_cast<double>((depth_ + 1) * panel_count() * panel_columns());
  }

  /// In every call, as the weights may have changed since the last. Constant ones are packed once.
  void pack(const Threads& threads) const;

  /// The columns of panels [first, end) of `left` times the matrix plus the bias, for up to
  /// kBlockRows rows. Meanwhile it fetches `upcoming`, unless the panels themselves need fetching.
  void multiply(const A* const* left, int64_t rows, A* const* out, bool accumulate, int64_t first,
                int64_t end, FetchQueue* upcoming = nullptr) const;

  /// The same for rows that are evenly spaced; by default, all the panels.
  void multiply(const A* left, int64_t left_step, int64_t rows, A* out, int64_t out_step,
                bool accumulate, int64_t first = 0, int64_t end = -1) const;

  /// For left rows of bf16, read where they lie. The panels must hold pairs of an even depth.
  void multiply(const uint16_t* const* left, int64_t rows, A* const* out, bool accumulate,
                int64_t first, int64_t end, FetchQueue* upcoming) const;

 private:
  /// What one call of `multiply` is to do, but for its rows.
  struct Job {
    bool accumulate;
    int64_t first;
    int64_t end;
    FetchQueue* upcoming;
  };

  /// Of a panel, in elements or in pairs.
  int64_t steps() const { return pairs_ != nullptr ? pairs_in(depth_) : depth_; }
  int64_t slab_steps() const;
  A* panel(int64_t step, int64_t index) const;
  void fill_panels(const Threads& threads) const;
  /// Calls `multiply(product)` for each of the job's panels in the slab that starts at `step`.
  template <class Multiply>
  void for_each_product(const Job& job, int64_t step, int64_t left_first,
                        const Multiply& multiply) const;

  Gemm<A> gemm_;
  MultiplyPairs pairs_;
  MatrixView weight_;
  MatrixView bias_;
  int64_t depth_;
  int64_t columns_;
  bool is_constant_;
  std::shared_ptr<WeightForm> panels_;
  Scratch<A> wide_bias_;
};

extern template class PackedWeight<float>;
extern template class PackedWeight<double>;

}  // namespace jagbench::cpu

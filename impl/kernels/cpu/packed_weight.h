#pragma once

#include "impl/kernels/cpu/gemm.h"
#include "impl/kernels/cpu/matrix_view.h"
#include "impl/kernels/cpu/parallel.h"

namespace jagbench::cpu {

/// A shared matrix of `depth` by `columns` and its bias, cut into the micro-kernel's panels.
template <class A>
class PackedWeight {
 public:
  /// The bias is one row, or has no data if there is none.
  PackedWeight(const Allocator& allocator, MatrixView weight, MatrixView bias, int64_t depth,
               int64_t columns, Gemm<A> gemm = gemm_routines().of<A>())
      : gemm_(gemm),
        weight_(weight),
        bias_(bias),
        depth_(depth),
        columns_(columns),
        panels_(allocator, panel_count(), checked_product(depth, panel_columns())),
        wide_bias_(allocator, 1, columns) {}

  /// The dense input `weight`, (N, K), as a linear layer applies it; or some of its N rows.
  static PackedWeight of_layer(const KernelSetup& setup, std::string_view weight,
                               std::string_view bias, int64_t first = 0, int64_t count = -1) {
    const Tensor matrix = setup.dense(weight);
    const Tensor vector = setup.dense(bias);
    return {setup.allocator, view_of(matrix).at(first).transposed(),
            vector.defined() ? view_of(vector).at(0, first) : MatrixView{}, matrix.shape()[1],
            count < 0 ? matrix.shape()[0] : count};
  }

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  int64_t panel_columns() const { return gemm_.panel_columns; }
  int64_t panel_count() const { return ceil_div(columns_, panel_columns()); }
  double row_ns() const {
    return kMultiplyAddNs * static_cast<double>((depth_ + 1) * panel_count() * panel_columns());
  }

  /// On every call, as the weights may have changed since the last.
  void pack(const Threads& threads) const {
    std::fill_n(wide_bias_[0], round_up(columns_, kLineElements<A>), 0);
    if (bias_.data != nullptr) load_block(bias_, 1, columns_, wide_bias_[0], 0);
    const int64_t width = panel_columns();
    const int parts = parts_for(threads, 0.3 * static_cast<double>(columns_ * depth_));
    for_each_part(threads, parts, [&](int part) {
      for (int64_t p = panel_count() * part / parts; p < panel_count() * (part + 1) / parts; ++p) {
        const int64_t real = std::min(width, columns_ - p * width);
        if (real < width) std::fill_n(panels_[p], depth_ * width, 0);
        load_block(weight_.at(0, p * width), depth_, real, panels_[p], width);
      }
    });
  }

  /// The columns of panels [first, end) of `left` times the matrix plus the bias, for up to
  /// kBlockRows rows. Meanwhile it fetches `upcoming`, unless the panels themselves need fetching.
  void multiply(const A* const* left, int64_t rows, A* const* out, bool accumulate, int64_t first,
                int64_t end, FetchQueue* upcoming = nullptr) const {
    const int64_t width = panel_columns();
    const bool outgrows_l2 = (end - first) * width * depth_ * int64_t{sizeof(A)} > kMostBytesInL2;
    int64_t k = 0;
    do {
      for (int64_t p = first; p < end; ++p) {
        FetchQueue next_panel;
        if (outgrows_l2) {
          const int64_t next_k = p + 1 < end ? k : k + kPanelDepth < depth_ ? k + kPanelDepth : 0;
          next_panel.add(panels_[p + 1 < end ? p + 1 : first] + next_k * width, 0, 1,
                         std::min(kPanelDepth, depth_ - next_k) * width * int64_t{sizeof(A)});
        }
        gemm_.multiply_rows(left, rows,
                            {.right = panels_[p] + k * width,
                             .right_step = width,
                             .depth = std::min(kPanelDepth, depth_ - k),
                             .columns = std::min(width, columns_ - p * width),
                             .accumulate = accumulate || k > 0,
                             .bias = k == 0 ? wide_bias_[0] + p * width : nullptr,
                             .left_first = k,
                             .out_first = p * width,
                             .upcoming = outgrows_l2 ? &next_panel : upcoming},
                            out);
      }
      k += kPanelDepth;
    } while (k < depth_);
  }

  /// The same for rows that are evenly spaced; by default, all the panels.
  void multiply(const A* left, int64_t left_step, int64_t rows, A* out, int64_t out_step,
                bool accumulate, int64_t first = 0, int64_t end = -1) const {
    for_each_block_of_rows(left, left_step, rows, out, out_step,
                           [&](const A* const* from, int64_t count, A* const* to) {
                             multiply(from, count, to, accumulate, first,
                                      end < 0 ? panel_count() : end);
                           });
  }

 private:
  /// So much of a panel stays in L1, or with AVX-512 near it, while a block's tiles pass over it.
  static constexpr int64_t kPanelDepth = 256;
  static constexpr int64_t kMostBytesInL2 = int64_t{512} << 10;

  Gemm<A> gemm_;
  MatrixView weight_;
  MatrixView bias_;
  int64_t depth_;
  int64_t columns_;
  Scratch<A> panels_;
  Scratch<A> wide_bias_;
};

}  // namespace jagbench::cpu

#pragma once

#include <algorithm>
#include <cstdint>

#include "impl/kernels/cpu/fetch_queue.h"
#include "impl/kernels/cpu/routines.h"

// The GEMM micro-kernel. The left operand is read where it lies, an element at a time, so it may be
// transposed, or have rows from several items. The right one is read in vectors.
namespace jagbench::cpu {

inline constexpr double kMultiplyAddNs = 0.025;
inline constexpr int kTileRows = 6;
/// Rows that stay in L2 while every panel passes over them.
inline constexpr int64_t kBlockRows = int64_t{8} * kTileRows;

/// The right operand of a product, and where the result goes.
template <class A>
struct Product {
  /// `depth` rows of `columns`. These and the bias are read in whole vectors, up to a cache line.
  const A* right;
  int64_t right_step;
  int64_t depth;
  int64_t columns;
  /// Whether the result is added to what the output holds.
  bool accumulate = false;
  const A* bias = nullptr;
  /// Where in each left row the depth starts, and the step along it.
  int64_t left_first = 0;
  int64_t left_step = 1;
  int64_t out_first = 0;
  /// Whether to fetch, meanwhile, as much memory again from where the right operand ends.
  bool fetch_next = false;
  /// If the right operand is a packed panel, another like it to fetch meanwhile.
  const A* next_panel = nullptr;
  /// What else to fetch meanwhile, if anything.
  FetchQueue* upcoming = nullptr;
};

/// Calls `visit(left rows, count, output rows)` with pointers to evenly spaced rows.
template <class A, class Visit>
void for_each_block_of_rows(const A* left, int64_t left_step, int64_t rows, A* out,
                            int64_t out_step, const Visit& visit) {
  const A* from[kBlockRows];
  A* to[kBlockRows];
  for (int64_t first = 0; first < rows; first += kBlockRows) {
    const int64_t count = std::min(kBlockRows, rows - first);
    for (int64_t i = 0; i < count; ++i) {
      from[i] = left + (first + i) * left_step;
      to[i] = out + (first + i) * out_step;
    }
    visit(from, count, to);
  }
}

template <class A>
struct Gemm {
  int64_t lanes;
  /// The columns that one pass over the left rows computes.
  int64_t panel_columns;
  /// For up to kBlockRows rows.
  void (*multiply_rows)(const A* const* left, int64_t rows, const Product<A>& product,
                        A* const* out);
  /// The same where each element of both operands is two of bf16. Null if that would be no faster.
  decltype(multiply_rows) multiply_pairs = nullptr;

  /// `multiply_rows` for rows that are evenly spaced.
  void multiply(const A* left, int64_t left_row_step, int64_t rows, const Product<A>& product,
                A* out, int64_t out_step) const {
    for_each_block_of_rows(left, left_row_step, rows, out, out_step,
                           [&](const A* const* from, int64_t count, A* const* to) {
                             multiply_rows(from, count, product, to);
                           });
  }
};

Routines<Gemm> gemm_routines();

}  // namespace jagbench::cpu

#pragma once

#include <cstdint>

// The two loops in which the oracles spend their time. Eigen's are fixed at compile time to the
// oldest instruction set, so these choose theirs at run time. They owe nothing to the kernels' own.
namespace jagbench::references {

/// A matrix of any strides, which are in elements.
struct Factor {
  const double* data;
  int64_t rows;
  int64_t columns;
  int64_t row_step;
  int64_t column_step = 1;

  Factor transposed() const { return {data, columns, rows, column_step, row_step}; }
  const double& at(int64_t row, int64_t column) const {
    return data[row * row_step + column * column_step];
  }
};

/// Adds `left right` to `sums`, which is row-major and has no gaps.
void add_product(const Factor& left, const Factor& right, double* sums);

/// Replaces `scores` with the softmax of `scale` times them. A score of -inf is hidden, and only
/// those give zeros. A weight that is too small to be a normal number may become 0.
void softmax_in_place(double* scores, int64_t count, double scale);

}  // namespace jagbench::references

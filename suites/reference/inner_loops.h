#pragma once

#include <algorithm>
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
  /// It is cut short at the edges.
  Factor block(int64_t row, int64_t column, int64_t most_rows, int64_t most_columns) const {
    return {&at(row, column), std::min(most_rows, rows - row),
            std::min(most_columns, columns - column), row_step, column_step};
  }
};

/// Adds `left right` to `sums`, which is row-major, with its rows `step` elements apart.
void add_product(const Factor& left, const Factor& right, double* sums, int64_t step);

/// Replaces `scores` with the softmax of `scale` times them. A score of -inf is hidden, and only
/// those give zeros. A weight that is too small to be a normal number may become 0.
void softmax_in_place(double* scores, int64_t count, double scale);

}  // namespace jagbench::references

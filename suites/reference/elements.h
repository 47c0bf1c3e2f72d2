#pragma once

#include "suites/reference/definitions.h"

// For oracles that go element by element, and have no use for Eigen.
namespace jagbench::references {

inline Matrix zeros(int64_t rows, int64_t columns) {
  return {rows, columns, std::vector<double>(static_cast<size_t>(rows * columns))};
}

inline const double* row_at(const Matrix& matrix, int64_t row) {
  return matrix.values.data() + row * matrix.columns;
}
inline double* row_at(Matrix& matrix, int64_t row) {
  return matrix.values.data() + row * matrix.columns;
}

/// `bound`, lifted if finite terms whose magnitudes total `magnitude` could overflow.
inline double unless_overflowing(double bound, double magnitude, const FloatLimits& limits) {
  return magnitude > limits.largest && std::isfinite(magnitude) ? kUnconstrained : bound;
}

}  // namespace jagbench::references

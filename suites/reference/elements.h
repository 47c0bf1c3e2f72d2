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

/// The row of a variant that takes elements.
inline Dims flat_or_rows(int64_t dim) { return dim == 1 ? Dims{} : Dims{dim}; }

/// Such a variant with flat items, whatever the dim.
inline Variant flat(Variant variant) {
  variant.inputs = [inputs = variant.inputs](const Sizes& sizes) {
    return inputs({sizes.lengths, 1});
  };
  return variant;
}

/// `bound`, lifted if finite terms whose magnitudes total `magnitude` could overflow.
inline double unless_overflowing(double bound, double magnitude, const FloatLimits& limits) {
  return magnitude > limits.largest && std::isfinite(magnitude) ? kUnconstrained : bound;
}

}  // namespace jagbench::references

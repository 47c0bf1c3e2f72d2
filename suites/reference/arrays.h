#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "suites/reference/definitions.h"

// Eigen's view of the oracle's matrices. Eigen is slow to compile: only references include this.
namespace jagbench::references {

using Array = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using RowArray = Eigen::Array<double, 1, Eigen::Dynamic>;
using ColumnArray = Eigen::ArrayXd;

inline Eigen::Map<const Array> array_of(const Matrix& matrix) {
  return {matrix.values.data(), matrix.rows, matrix.columns};
}

inline Eigen::Map<Array> writable(Matrix& matrix) {
  return {matrix.values.data(), matrix.rows, matrix.columns};
}

inline Matrix zeros_like(const Matrix& matrix) {
  return {matrix.rows, matrix.columns, std::vector<double>(matrix.values.size())};
}

inline Eigen::Map<const RowArray> row_of(const Matrix& matrix) {
  return {matrix.values.data(), matrix.columns};
}

/// The input `name` as one row, or zeros if it was left out.
inline RowArray row_or_zeros(const OracleCall& call, std::string_view name, int64_t columns) {
  return call.has(name) ? RowArray(row_of(call[name])) : RowArray(RowArray::Zero(columns));
}

inline Matrix matrix_of(const Array& array) {
  return {array.rows(), array.cols(), {array.data(), array.data() + array.size()}};
}

inline Expected expected(const Array& value, const Array& bound) {
  return {matrix_of(value), matrix_of(bound)};
}

/// Takes temporaries, which a list in braces would copy.
template <class... Outputs>
std::vector<Expected> outputs_of(Outputs... outputs) {
  std::vector<Expected> all;
  all.reserve(sizeof...(outputs));
  (all.push_back(std::move(outputs)), ...);
  return all;
}

/// What rounding a step with these results may cost a kernel of the ordinary grade.
inline Array one_step(const Array& value, const OracleCall& call) {
  return call.step.relative * value.abs() + call.step.least;
}

/// `output`, with `errors()` as its steps if the call wants them.
template <class Errors>
Expected with_steps(Expected output, const OracleCall& call, const Errors& errors) {
  if (call.step) output.steps = matrix_of(errors());
  return output;
}

/// The root of each column's summed squares.
inline Array column_norms(const Array& terms) { return terms.square().colwise().sum().sqrt(); }

/// One block's part in a sum over rows, of `terms` that are each within `errors`.
inline Expected summed(const Array& terms, const Array& errors) {
  const Array lifted =
      (errors == kUnconstrained).colwise().any().select(kUnconstrained, errors.colwise().sum());
  return {matrix_of(terms.colwise().sum()), matrix_of(lifted),
          matrix_of(terms.abs().colwise().sum())};
}

/// The same for terms that are inputs, such as those of a bias's gradient. They have steps all the
/// same, since a loop over the items rounds each item's part.
inline Expected summed_inputs(const Array& terms, const OracleCall& call) {
  return with_steps(summed(terms, Array::Zero(terms.rows(), terms.cols())), call,
                    [&] { return column_norms(one_step(terms, call)); });
}

inline Expected exactly(const Array& value) {
  return expected(value, Array::Zero(value.rows(), value.cols()));
}

/// What one rounding in the kernel's type may cost.
inline Array one_rounding(const Array& value, const FloatLimits& limits) {
  return limits.roundoff * value.abs() + limits.smallest_normal;
}

/// `bound`, lifted wherever finite terms whose magnitudes total `magnitude` could overflow.
inline Array unless_overflowing(const Array& bound, const Array& magnitude,
                                const FloatLimits& limits) {
  return (magnitude > limits.largest && magnitude.isFinite()).select(kUnconstrained, bound);
}

}  // namespace jagbench::references

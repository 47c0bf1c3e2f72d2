#include "suites/reference/products.h"

#include "suites/reference/inner_loops.h"
#include "suites/reference/tensor_cores.h"

namespace jagbench::references {
namespace {

Factor factor_of(const ArrayRef& array) {
  return {array.data(), array.rows(), array.cols(), array.outerStride()};
}

Array product_of(const Factor& left, const Factor& right) {
  Array product = Array::Zero(left.rows, right.columns);
  add_product(left, right, product.data(), right.columns);
  return product;
}

}  // namespace

// For one row, packing `right` would cost more than the product.
Array times(const ArrayRef& left, const ArrayRef& right) {
  if (left.rows() == 1) return left.row(0).matrix() * right.matrix();
  return product_of(factor_of(left), factor_of(right));
}

Array times_transpose(const ArrayRef& left, const ArrayRef& right) {
  if (left.rows() == 1) return left.row(0).matrix() * right.matrix().transpose();
  return product_of(factor_of(left), factor_of(right).transposed());
}

Array transpose_times(const ArrayRef& left, const ArrayRef& right) {
  return product_of(factor_of(left).transposed(), factor_of(right));
}

Eigen::Map<Array> Scratch::array(int64_t rows, int64_t columns) {
  if (rows * columns > memory_.size()) memory_.resize(std::max(rows * columns, 2 * memory_.size()));
  return {memory_.data(), rows, columns};
}

Eigen::Map<Array> Scratch::times_transpose(const ArrayRef& left, const ArrayRef& right) {
  Eigen::Map<Array> product = array(left.rows(), right.rows());
  if (left.rows() == 1) {
    product.row(0).matrix().noalias() = left.row(0).matrix() * right.matrix().transpose();
    return product;
  }
  std::fill_n(product.data(), product.size(), 0.0);
  add_product(factor_of(left), factor_of(right).transposed(), product.data(), right.rows());
  return product;
}

void add_times(const ArrayRef& left, const ArrayRef& right, Eigen::Ref<Array> sums) {
  add_product(factor_of(left), factor_of(right), sums.data(), sums.outerStride());
}

void add_transpose_times(const ArrayRef& left, const ArrayRef& right, Eigen::Ref<Array> sums) {
  add_product(factor_of(left).transposed(), factor_of(right), sums.data(), sums.outerStride());
}

Array term_norms(const ArrayRef& left, const ArrayRef& right) {
  return times(Array(left.square()), Array(right.square())).sqrt();
}

Array factor_sizes(const Array& factors, const OracleCall& call) {
  if (!may_use_tensor_cores(call.problem)) return factors.abs();
  const double least = limits_of(call.problem.dtype()).smallest_normal;
  return (factors != 0 && factors.abs() < least).select(least, factors.abs());
}

Expected affine(const Array& x, const Array& weight, const RowArray& bias, const OracleCall& call) {
  const FloatLimits& limits = call.limits;
  const Array y = times_transpose(x, weight).rowwise() + bias;
  const Array magnitude =
      times_transpose(factor_sizes(x, call), factor_sizes(weight, call)).rowwise() + bias.abs();
  const ProductError error = product_error(call, x.cols() + 1);
  // Each product rounds once before it is summed, and may be flushed.
  Array bound = (error.of_magnitude + 1) * limits.roundoff * magnitude +
                static_cast<double>(x.cols() + 1) * limits.smallest_normal;
  // The bias is added last, and may cancel what the partial sums had.
  if (error.of_value > 0) bound += error.of_value * limits.roundoff * (y.rowwise() - bias).abs();
  // The product is rounded before the bias is added, and so may each of its terms be.
  return with_steps(expected(y, unless_overflowing(bound, magnitude, limits)), call,
                    [&]() -> Array {
                      return one_step(y.rowwise() - bias, call) +
                             kScatter * one_step(term_norms(x, Array(weight.transpose())), call);
                    });
}

void read_rows(const Tensor& matrix, int64_t first, Eigen::Ref<Array> rows) {
  const int64_t row_bytes = matrix.strides()[0] * size_of(matrix.dtype());
  for (int64_t row = 0; rows.cols() > 0 && row < rows.rows(); ++row) {
    read_elements(matrix.dtype(), matrix.data() + (first + row) * row_bytes, matrix.strides()[1],
                  rows.cols(), rows.row(row).data());
  }
}

bool is_finite(const ArrayRef& array) {
  // Unlike allFinite, a sum is vectorised.
  return (array * 0).sum() == 0;
}

Array finite_part(const ArrayRef& array) { return array.isFinite().select(array, 0); }

}  // namespace jagbench::references

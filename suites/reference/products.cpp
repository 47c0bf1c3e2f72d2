#include "suites/reference/products.h"

#include "suites/reference/inner_loops.h"

namespace jagbench::references {
namespace {

Factor factor_of(const ArrayRef& array) {
  return {array.data(), array.rows(), array.cols(), array.outerStride()};
}

Array product_of(const Factor& left, const Factor& right) {
  Array product = Array::Zero(left.rows, right.columns);
  add_product(left, right, product.data());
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

Array term_norms(const ArrayRef& left, const ArrayRef& right) {
  return times(Array(left.square()), Array(right.square())).sqrt();
}

Expected affine(const Array& x, const Array& weight, const RowArray& bias, const OracleCall& call) {
  const FloatLimits& limits = call.limits;
  const Array y = times_transpose(x, weight).rowwise() + bias;
  const Array magnitude = times_transpose(x.abs(), weight.abs()).rowwise() + bias.abs();
  // Each product rounds once before it is summed, and may be flushed.
  const Array bound = (call.growth(x.cols() + 1) + 1) * limits.roundoff * magnitude +
                      static_cast<double>(x.cols() + 1) * limits.smallest_normal;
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

#include "suites/reference/products.h"

namespace jagbench::references {

Array times(const ArrayRef& left, const ArrayRef& right) {
  Array product(left.rows(), right.cols());
  product.matrix().noalias() = left.matrix() * right.matrix();
  return product;
}

Array times_transpose(const ArrayRef& left, const ArrayRef& right) {
  Array product(left.rows(), right.rows());
  product.matrix().noalias() = left.matrix() * right.matrix().transpose();
  return product;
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

Array softmax_of_rows(const Array& scores) {
  Array weights = Array::Zero(scores.rows(), scores.cols());
  for (Eigen::Index row = 0; scores.cols() > 0 && row < scores.rows(); ++row) {
    const double peak = scores.row(row).maxCoeff();
    if (peak == -HUGE_VAL) continue;
    weights.row(row) = (scores.row(row) - peak).unaryExpr([](double x) { return std::exp(x); });
    weights.row(row) /= weights.row(row).sum();
  }
  return weights;
}

}  // namespace jagbench::references

#include "suites/reference/arrays.h"

namespace jagbench::references {
namespace {

/// Two exponentials (an item may be done in pieces and rescaled), a division and a product.
constexpr double kRoundoffs = 20;

std::vector<Expected> oracle(const OracleCall& call) {
  const auto x = array_of(call["x"]);
  if (x.size() == 0) return {with_steps(expected(x, x), call, [&] { return x; })};
  const RowArray peak = x.colwise().maxCoeff();
  const Array shifted = x.rowwise() - peak;
  const Array weights = shifted.unaryExpr([](double value) { return std::exp(value); });
  const RowArray total = weights.colwise().sum();
  const Array y = weights.rowwise() / total;

  // Rounding x - peak moves its exponential by that many roundoffs, in the element and in the sum.
  const Array from_shift = (y > 0).select(-shifted * y, 0);
  const RowArray from_sum = from_shift.colwise().sum() + call.growth(x.rows()) + kRoundoffs;
  const Array bound = call.limits.roundoff * (from_shift + y.rowwise() * from_sum);
  // The steps are the shift, the exponential and the sum.
  return {with_steps(expected(y, bound + 2 * call.limits.smallest_normal), call, [&] {
    return one_step(from_shift + y.rowwise() * (from_shift.colwise().sum() + 2), call);
  })};
}

std::vector<Expected> backward(const OracleCall& call) {
  const Expected forward = oracle(call).front();
  const auto y = array_of(forward.value);
  const auto y_error = array_of(forward.bound);
  const auto grad_y = array_of(call["grad_y"]);
  const double roundoff = call.limits.roundoff;
  const RowArray dot = (y * grad_y).colwise().sum();
  const RowArray dot_error =
      ((y_error + (call.growth(y.rows()) + 4) * roundoff * y) * grad_y.abs()).colwise().sum();
  const Array gap = grad_y.rowwise() - dot;
  const Array gap_error =
      (3 * roundoff * grad_y.abs()).rowwise() + (dot_error + 3 * roundoff * dot.abs());
  const Array bound =
      y_error * (gap.abs() + gap_error) + y * gap_error + call.limits.smallest_normal;
  const RowArray magnitude = 2 * grad_y.abs().colwise().sum();
  const auto steps = [&]() -> Array {
    const Array y_steps = array_of(forward.steps) + one_step(y, call);
    const Array dot_steps = kScatter * column_norms(y_steps * grad_y) + 2 * one_step(dot, call);
    return y_steps * gap.abs() + one_step(y * grad_y, call) +
           (y + y_steps) * dot_steps.replicate(y.rows(), 1);
  };
  return {with_steps(
      expected(y * gap, unless_overflowing(bound, magnitude.replicate(y.rows(), 1), call.limits)),
      call, steps)};
}

}  // namespace

Reference softmax() {
  return {.name = "softmax",
          .independent = Independent::columns,
          .forward = oracle,
          .variants = {rows_only()},
          .backward = backward,
          .softmax = Softmax::over_rows};
}

}  // namespace jagbench::references

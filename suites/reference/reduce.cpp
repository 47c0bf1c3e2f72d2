#include "suites/reference/arrays.h"

namespace jagbench::references {
namespace {

/// `roundoffs` of error in sums of x's elements. But small whole numbers add up exactly in any
/// order, so with them one lost row shows however long the item.
Array sum_bound(const Array& x, const Array& magnitude, const Array& roundoffs,
                const FloatLimits& limits) {
  const double exact_up_to = (x == x.floor()).all() ? 1 / limits.roundoff : -1;
  return (magnitude <= exact_up_to).select(0, limits.roundoff * roundoffs);
}

/// The column sums of x, divided by `divisor`.
Expected scaled_sum(const OracleCall& call, double divisor) {
  const auto x = array_of(call["x"]);
  const FloatLimits& limits = call.limits;
  const Array y = x.colwise().sum() / divisor;
  const Array magnitude = x.abs().colwise().sum();
  Array bound = sum_bound(x, magnitude, call.growth(x.rows()) * magnitude, limits) / divisor;
  if (divisor != 1) bound += 3 * limits.roundoff * y.abs();
  Expected result =
      expected(y, unless_overflowing(bound + limits.smallest_normal, magnitude, limits));
  // The sum and the divisor are each rounded. A plain sum has only its last rounding.
  if (call.step && divisor != 1) result.steps = matrix_of(1.5 * one_step(y, call));
  return result;
}

RowArray column_maxima(const Array& x) {
  RowArray y = RowArray::Constant(x.cols(), -HUGE_VAL);
  for (const auto& row : x.rowwise()) y = (row > y || row.isNaN()).select(row, y);
  return y;
}

/// grad_y spread over the rows in proportion to `shares`, divided by `divisors`.
std::vector<Expected> spread(const OracleCall& call, const Array& shares,
                             const RowArray& divisors) {
  const Array grad_x = shares.rowwise() * (row_of(call["grad_y"]) / divisors);
  // The divisor may be rounded, or its reciprocal.
  return {with_steps(expected(grad_x, 3 * one_rounding(grad_x, call.limits)), call, [&]() -> Array {
    return one_step(grad_x, call).rowwise() * (divisors != 1).cast<double>();
  })};
}

std::vector<Expected> spread_evenly(const OracleCall& call, double divisor) {
  const Matrix& x = call["x"];
  return spread(call, Array::Ones(x.rows, x.columns), RowArray::Constant(x.columns, divisor));
}

/// A column with a NaN has no tie to share among, and its gradient is NaN, as for the dense op.
std::vector<Expected> max_backward(const OracleCall& call) {
  const Array x = array_of(call["x"]);
  const Array ties = (x == column_maxima(x).replicate(x.rows(), 1)).cast<double>();
  return spread(call, ties, ties.colwise().sum());
}

std::vector<Expected> var_oracle(const OracleCall& call) {
  const auto x = array_of(call["x"]);
  const auto rows = static_cast<double>(x.rows());
  const RowArray mean = x.colwise().sum() / rows;
  const Array squares = (x.rowwise() - mean).square().colwise().sum();
  const Array magnitude = x.abs().colwise().sum();
  const Array y = squares / rows;
  // The mean's error counts squared, and across the spread where parts of an item are merged.
  const double growth = call.growth(x.rows());
  const Array shift = (growth + 2) * call.limits.roundoff * magnitude / rows;
  const Array bound = (growth + 8) * call.limits.roundoff * y + shift * (shift + 2 * y.sqrt());
  return {with_steps(expected(y, unless_overflowing(bound + call.limits.smallest_normal,
                                                    squares + magnitude, call.limits)),
                     call, [&]() -> Array {
                       return 3 * one_step(y, call) + (1.5 * one_step(mean, call)).square();
                     })};
}

std::vector<Expected> cumsum_oracle(const OracleCall& call) {
  const auto x = array_of(call["x"]);
  const FloatLimits& limits = call.limits;
  Array y = x;
  Array magnitude = x.abs();
  ColumnArray growth = ColumnArray::Zero(x.rows());
  for (Eigen::Index row = 1; row < x.rows(); ++row) {
    y.row(row) += y.row(row - 1);
    magnitude.row(row) += magnitude.row(row - 1);
    growth(row) = call.growth(row + 1);
  }
  const Array bound = sum_bound(x, magnitude, magnitude.colwise() * growth, limits);
  return {expected(y, unless_overflowing(bound + limits.smallest_normal, magnitude, limits))};
}

double rows_of(const OracleCall& call) { return static_cast<double>(call["x"].rows); }

}  // namespace

Reference sum() {
  return {"sum",
          Independent::columns,
          [](const OracleCall& call) { return std::vector{scaled_sum(call, 1)}; },
          {rows_only()},
          [](const OracleCall& call) { return spread_evenly(call, 1); }};
}

Reference mean() {
  return {"mean",
          Independent::columns,
          [](const OracleCall& call) { return std::vector{scaled_sum(call, rows_of(call))}; },
          {rows_only()},
          [](const OracleCall& call) { return spread_evenly(call, rows_of(call)); }};
}

Reference max() {
  return {"max",
          Independent::columns,
          [](const OracleCall& call) {
            return std::vector{exactly(column_maxima(array_of(call["x"])))};
          },
          {rows_only()},
          max_backward};
}

Reference var() { return {"var", Independent::columns, var_oracle, {rows_only()}}; }

Reference sentence_embedding() {
  const auto oracle = [](const OracleCall& call) {
    return std::vector{scaled_sum(call, std::sqrt(std::max(rows_of(call), 1.0)))};
  };
  return {"sentence_embedding", Independent::columns, oracle, {rows_only()}};
}

Reference cumsum() { return {"cumsum", Independent::columns, cumsum_oracle, {rows_only()}}; }

}  // namespace jagbench::references

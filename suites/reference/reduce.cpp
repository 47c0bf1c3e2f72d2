#include "suites/reference/arrays.h"

namespace jagbench::references {
namespace {

/// The column sums of x, divided by `divisor`.
Expected scaled_sum(const OracleCall& call, double divisor) {
  const auto x = array_of(call["x"]);
  const FloatLimits& limits = call.limits;
  const Array y = x.colwise().sum() / divisor;
  const Array magnitude = x.abs().colwise().sum();
  Array bound = sum_growth(x.rows()) * limits.roundoff * magnitude / divisor;
  // Small whole numbers add up exactly in any order, so one lost row shows however long the item.
  if ((x == x.floor()).all()) bound = (magnitude * limits.roundoff <= 1).select(0, bound);
  if (divisor != 1) bound += 3 * limits.roundoff * y.abs();
  return expected(y, unless_overflowing(bound + limits.smallest_normal, magnitude, limits));
}

std::vector<Expected> max_oracle(const OracleCall& call) {
  const auto x = array_of(call["x"]);
  RowArray y = RowArray::Constant(x.cols(), -HUGE_VAL);
  for (const auto& row : x.rowwise()) y = (row > y || row.isNaN()).select(row, y);
  return {expected(y, RowArray::Zero(x.cols()))};
}

}  // namespace

Reference sum() {
  const auto oracle = [](const OracleCall& call) { return std::vector{scaled_sum(call, 1)}; };
  return {"sum", Independent::columns, oracle, {rows_only()}};
}

Reference mean() {
  const auto oracle = [](const OracleCall& call) {
    return std::vector{scaled_sum(call, static_cast<double>(call["x"].rows))};
  };
  return {"mean", Independent::columns, oracle, {rows_only()}};
}

Reference max() { return {"max", Independent::columns, max_oracle, {rows_only()}}; }

}  // namespace jagbench::references

#include "suites/reference/arrays.h"

namespace jagbench::references {
namespace {

Array times_transpose(const Array& left, const Array& right) {
  return left.matrix() * right.matrix().transpose();
}

std::vector<Expected> oracle(const OracleCall& call) {
  const Array x = array_of(call["x"]);
  const Array weight = array_of(call["weight"]);
  const RowArray bias = row_or_zeros(call, "bias", weight.rows());
  const Array y = times_transpose(x, weight).rowwise() + bias;
  const Array magnitude = times_transpose(x.abs(), weight.abs()).rowwise() + bias.abs();
  // Each product rounds once before it is summed, and may be flushed.
  const Array bound = (sum_growth(x.cols() + 1) + 1) * call.limits.roundoff * magnitude +
                      static_cast<double>(x.cols() + 1) * call.limits.smallest_normal;
  return {expected(y, unless_overflowing(bound, magnitude, call.limits))};
}

std::vector<InputPlan> inputs(int64_t depth, int64_t columns, bool bias) {
  const double scale = 1 / std::sqrt(static_cast<double>(std::max<int64_t>(depth, 1)));
  std::vector<InputPlan> plans{{"x", true, {depth}}, {"weight", false, {columns, depth}, scale}};
  if (bias) plans.push_back({"bias", false, {columns}});
  return plans;
}

}  // namespace

Reference linear() {
  return {"linear",
          Independent::rows,
          oracle,
          {{"", [](int64_t /*batch*/, int64_t dim) { return inputs(dim, dim, true); }},
           {"wider, no bias",
            [](int64_t /*batch*/, int64_t dim) { return inputs(dim, 3 * dim + 130, false); }},
           {"one column", [](int64_t /*batch*/, int64_t dim) { return inputs(dim, 1, true); }}}};
}

}  // namespace jagbench::references

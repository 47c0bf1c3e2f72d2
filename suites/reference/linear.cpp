#include "suites/reference/arrays.h"

namespace jagbench::references {
namespace {

Array times_transpose(const Array& left, const Array& right) {
  return left.matrix() * right.matrix().transpose();
}

Expected affine(const Array& x, const Array& weight, const RowArray& bias, const OracleCall& call) {
  const FloatLimits& limits = call.limits;
  const Array y = times_transpose(x, weight).rowwise() + bias;
  const Array magnitude = times_transpose(x.abs(), weight.abs()).rowwise() + bias.abs();
  // Each product rounds once before it is summed, and may be flushed.
  const Array bound = (call.growth(x.cols() + 1) + 1) * limits.roundoff * magnitude +
                      static_cast<double>(x.cols() + 1) * limits.smallest_normal;
  return expected(y, unless_overflowing(bound, magnitude, limits));
}

std::vector<Expected> oracle(const OracleCall& call) {
  const Array weight = array_of(call["weight"]);
  return {affine(array_of(call["x"]), weight, row_or_zeros(call, "bias", weight.rows()), call)};
}

std::vector<Expected> backward(const OracleCall& call) {
  const Array grad_y = array_of(call["grad_y"]);
  const Array by_output = grad_y.transpose();
  const Array by_input = array_of(call["x"]).transpose();
  const Array magnitude = times_transpose(by_output.abs(), by_input.abs());
  const Array errors = call.limits.roundoff * magnitude +
                       static_cast<double>(grad_y.rows()) * call.limits.smallest_normal;
  std::vector<Expected> gradients{
      affine(grad_y, array_of(call["weight"]).transpose(), RowArray::Zero(by_input.rows()), call),
      {matrix_of(times_transpose(by_output, by_input)), matrix_of(errors), matrix_of(magnitude)}};
  if (call.has("bias"))
    gradients.push_back(summed(grad_y, Array::Zero(grad_y.rows(), grad_y.cols())));
  return gradients;
}

std::vector<InputPlan> inputs(int64_t depth, int64_t columns, bool bias) {
  const double scale = 1 / std::sqrt(static_cast<double>(std::max<int64_t>(depth, 1)));
  std::vector<InputPlan> plans{{"x", true, {depth}}, {"weight", false, {columns, depth}, scale}};
  if (bias) plans.push_back({"bias", false, {columns}});
  return plans;
}

}  // namespace

Reference linear() {
  return {
      "linear",
      Independent::rows,
      oracle,
      {{"", [](const Lengths& /*batch*/, int64_t dim) { return inputs(dim, dim, true); }},
       {"wider, no bias",
        [](const Lengths& /*batch*/, int64_t dim) { return inputs(dim, dim + 130, false); }},
       {"one column", [](const Lengths& /*batch*/, int64_t dim) { return inputs(dim, 1, true); }}},
      backward};
}

}  // namespace jagbench::references

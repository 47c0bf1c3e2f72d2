#include "suites/reference/staged.h"

namespace jagbench::references {
namespace {

Staged layer(const Staged& x, const std::string& name, const OracleCall& call) {
  const auto weight = array_of(call[name + "_weight"]);
  const RowArray bias = row_or_zeros(call, name + "_bias", weight.rows());
  Staged y = projected(x, weight, weight.square(), call);
  y.value.rowwise() += bias;
  y.squared_error.rowwise() +=
      (call.growth(weight.cols() + 1) * call.limits.roundoff * bias).square();
  return rounded(std::move(y), call);
}

Staged attend(const Staged& qkv, const OracleCall& call) {
  const int64_t width = qkv.value.cols() / 3;
  return self_attention(qkv.columns(0, width), qkv.columns(width, width),
                        qkv.columns(2 * width, width), /*causal=*/false, call);
}

Staged gelu(const Staged& x, const OracleCall& call) {
  constexpr double kSteepest = 1.13;
  return rounded(
      {x.value.unaryExpr([](double v) { return v * std::erfc(-v * M_SQRT1_2) / 2; }),
       kSteepest * kSteepest * x.squared_error + (8 * call.limits.roundoff * x.value).square()},
      call);
}

Staged add_and_norm(const Staged& x, const Staged& branch, const std::string& name,
                    const OracleCall& call) {
  const Staged sum = rounded(sum_of(x, branch), call);
  const auto width = static_cast<double>(sum.value.cols());
  const Array centred = sum.value.colwise() - sum.value.rowwise().sum() / width;
  const ColumnArray variance =
      centred.square().rowwise().sum() / width + call.problem.param<double>("eps");
  const Array unit = centred.colwise() / variance.sqrt();

  const double own = std::pow((call.growth(sum.value.cols()) + 8) * call.limits.roundoff, 2);
  const ColumnArray squares = sum.value.square().rowwise().sum();
  const ColumnArray carried = sum.squared_error.rowwise().sum() / width / variance;
  // What the mean and the deviation are off by, in deviations.
  const ColumnArray common = 4 * carried / width + own * squares / width / variance;
  const ColumnArray checked =
      (carried + common < kLargestDrift * kLargestDrift && squares < call.limits.largest &&
       variance > call.limits.smallest_normal)
          .select(common + own, HUGE_VAL);
  const Array unit_error =
      sum.squared_error.colwise() / variance + (1 + unit.square()).colwise() * checked;
  const RowArray weight = row_of(call[name + "_weight"]);
  const RowArray bias = row_or_zeros(call, name + "_bias", weight.cols());
  return {(unit.rowwise() * weight).rowwise() + bias,
          (unit_error.rowwise() * weight.square()).rowwise() +
              (2 * call.limits.roundoff * bias).square()};
}

std::vector<Expected> oracle(const OracleCall& call) {
  const Staged x = exact_stage(array_of(call["x"]));
  if (x.value.size() == 0) return {exactly(x.value)};
  // Every row attends to the one that holds it.
  if (x.value.hasNaN()) return {exactly(x.value * NAN)};
  const Staged attended = layer(attend(layer(x, "in", call), call), "out", call);
  const Staged middle = rounded(add_and_norm(x, attended, "norm1", call), call);
  const Staged fed = layer(gelu(layer(middle, "ff1", call), call), "ff2", call);
  return {with_margin(add_and_norm(middle, fed, "norm2", call), call)};
}

std::vector<InputPlan> inputs(int64_t width, int64_t hidden, bool biases) {
  std::vector<InputPlan> plans{{"x", true, {width}}};
  const auto add = [&](const std::string& name, const Dims& weight) {
    plans.push_back(initial_weight(name + "_weight", weight));
    if (biases) plans.push_back({name + "_bias", false, {weight[0]}, 0.25});
  };
  add("in", {checked_product(3, width), width});
  add("out", {width, width});
  add("ff1", {hidden, width});
  add("ff2", {width, hidden});
  add("norm1", {width});
  add("norm2", {width});
  return plans;
}

}  // namespace

Reference encoder_layer() {
  SizeAxis ff_dim = ff_dim_axis();
  ff_dim.fallback = std::monostate();
  return {"encoder_layer",
          Independent::neither,
          oracle,
          {{"",
            [](const Sizes& sizes) { return inputs(sizes.dim, ff_dim_of(sizes), true); },
            {{"heads", 1.0}},
            {.axes = {ff_dim}}},
           {"three heads, no biases, a large eps",
            [](const Sizes& sizes) { return inputs(3 * sizes.dim, 5, false); },
            {{"heads", 3.0}, {"eps", 0.5}}},
           {"two heads",
            [](const Sizes& sizes) { return inputs(2 * sizes.dim, 261, true); },
            {{"heads", 2.0}}}}};
}

}  // namespace jagbench::references

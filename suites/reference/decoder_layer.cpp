#include "suites/reference/rotation.h"
#include "suites/reference/staged.h"

namespace jagbench::references {
namespace {

Staged linear_stage(const Staged& x, const char* weight, const OracleCall& call) {
  return rounded(projected(x, call.tensor(weight), call), call);
}

Staged rms_norm_stage(const Staged& x, const char* name, const OracleCall& call) {
  const auto width = static_cast<double>(x.value.cols());
  const ColumnArray squares = x.value.square().rowwise().sum();
  const ColumnArray mean_square = squares / width + call.problem.param<double>("eps");
  const Array unit = x.value.colwise() / mean_square.sqrt();
  // The root of a mean square moves no further than the root of the mean square of the errors.
  const ColumnArray carried = x.squared_error.rowwise().sum() / width / mean_square;
  const double own = std::pow((call.growth(x.value.cols()) + 8) * call.limits.roundoff, 2);
  const ColumnArray relative =
      (carried < kLargestDrift * kLargestDrift && squares < call.limits.largest &&
       mean_square * call.limits.roundoff > call.limits.smallest_normal)
          .select(carried + own, HUGE_VAL);
  const Array unit_error =
      x.squared_error.colwise() / mean_square + unit.square().colwise() * relative;
  const RowArray weight = row_of(call[name]);
  return rounded({unit.rowwise() * weight, unit_error.rowwise() * weight.square()}, call);
}

/// Turns each head of `size` columns by its row's position.
Staged rope_stage(const Staged& x, int64_t size, const OracleCall& call) {
  // A sine or a cosine, its product with an element, and the sum of two products.
  constexpr double kOwnError = 10 * kAngleRoundoff;
  const int64_t half = size / 2;
  Staged y = x;
  for (int64_t pair = 0; pair < half; ++pair) {
    const Frequency frequency(call.problem.param<double>("theta"), pair, half);
    for (int64_t row = 0; row < x.value.rows(); ++row) {
      const auto position = static_cast<double>(row);
      const double sine = std::sin(frequency.angle(position));
      const double cosine = std::cos(frequency.angle(position));
      // A wrong angle moves a point by no more than its radius times the error.
      const double slip = frequency.angle_error(position) + kOwnError;
      for (int64_t low = pair, high = pair + half; high < x.value.cols();
           low += size, high += size) {
        const double a = x.value(row, low);
        const double b = x.value(row, high);
        const double own = slip * slip * (a * a + b * b);
        const auto turn = [&](int64_t column, int64_t other, double value) {
          y.value(row, column) = value;
          y.squared_error(row, column) = cosine * cosine * x.squared_error(row, column) +
                                         sine * sine * x.squared_error(row, other) + own;
        };
        turn(low, high, a * cosine - b * sine);
        turn(high, low, b * cosine + a * sine);
      }
    }
  }
  return rounded(std::move(y), call);
}

Staged attention_branch(const Staged& x, const OracleCall& call) {
  const int64_t size = x.value.cols() / static_cast<int64_t>(call.problem.param<double>("heads"));
  const Staged normalised = rms_norm_stage(x, "norm1_weight", call);
  const Staged q = rope_stage(linear_stage(normalised, "q_weight", call), size, call);
  const Staged k = rope_stage(linear_stage(normalised, "k_weight", call), size, call);
  const Staged v = linear_stage(normalised, "v_weight", call);
  return linear_stage(self_attention(q, k, v, /*causal=*/true, call), "out_weight", call);
}

std::vector<Expected> oracle(const OracleCall& call) {
  const Staged x = exact_stage(array_of(call["x"]));
  if (x.value.size() == 0) return {exactly(x.value)};
  const Staged middle = rounded(sum_of(x, attention_branch(x, call)), call);
  const Staged fed = rounded(gated_mlp(rms_norm_stage(middle, "norm2_weight", call), call), call);
  Expected y = with_margin(sum_of(middle, fed), call);
  if (is_finite(x.value)) return {y};
  // A kernel may multiply a hidden value by its weight of 0, so nothing is asked of the rows before
  // one that is not finite. Those from a NaN on attend to it.
  std::ranges::fill(y.bound.values, kUnconstrained);
  int64_t row = 0;
  while (row < x.value.rows() && !x.value.row(row).hasNaN()) ++row;
  require_nan(y, row, x.value.rows() - row);
  return {y};
}

std::vector<InputPlan> inputs(const Sizes& sizes) {
  const HeadSizes heads("decoder_layer", sizes);
  const int64_t width = sizes.dim;
  const int64_t keys = heads.groups * heads.size;
  const int64_t hidden = ff_dim_of(sizes);
  return {{"x", true, {width}},
          {"norm1_weight", false, {width}},
          {"norm2_weight", false, {width}},
          initial_weight("q_weight", {width, width}),
          initial_weight("k_weight", {keys, width}),
          initial_weight("v_weight", {keys, width}),
          initial_weight("out_weight", {width, width}),
          initial_weight("gate_weight", {hidden, width}),
          initial_weight("up_weight", {hidden, width}),
          initial_weight("down_weight", {width, hidden})};
}

}  // namespace

Reference decoder_layer() {
  const Variant plain{"",
                      inputs,
                      {{"heads", 1.0}},
                      {.axes = {heads_axis(), kv_heads_axis(), ff_dim_axis()}, .dim_step = 2}};
  const Variant brief = without_real_sizes(plain);
  return {
      .name = "decoder_layer",
      .independent = Independent::neither,
      .forward = oracle,
      .variants = {plain,
                   with_sizes(brief, "four heads in two groups, a large eps, a small theta",
                              {{"heads", 4}, {"kv_heads", 2}, {"ff_dim", 5}},
                              {{"heads", 4.0}, {"eps", 0.5}, {"theta", 20.0}}),
                   with_sizes(brief, "three heads in one group",
                              {{"heads", 3}, {"kv_heads", 1}, {"ff_dim", 261}}, {{"heads", 3.0}})},
      .read_in_place = {"q_weight", "k_weight", "v_weight", "out_weight", "gate_weight",
                        "up_weight", "down_weight"}};
}

}  // namespace jagbench::references

#include <utility>

#include "suites/reference/staged.h"

namespace jagbench::references {
namespace {

/// A cell's old error comes back to it through h, so its new error is partly alike. They add as
/// this power: between 1, for errors that are the same, and 2, for independent ones.
constexpr double kPartlyAlike = 1.5;

/// A value and its error.
struct Inexact {
  double value;
  double error;
};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double hyperbolic_tangent(double x) { return std::tanh(x); }

/// The state of one item's units, from step to step.
class Cells {
 public:
  Cells(const OracleCall& call, int64_t units)
      : h(exact_stage(Array::Zero(1, units))),
        c(h),
        call_(call),
        last_added_(RowArray::Zero(units)),
        rounding_(std::max(call.limits.roundoff, limits_of(call.problem.dtype()).roundoff)),
        smallest_normal_(limits_of(call.problem.dtype()).smallest_normal) {}

  void step(const Staged& gates) {
    const Eigen::Index units = h.value.cols();
    for (Eigen::Index unit = 0; unit < units; ++unit) {
      const auto gate = [&](int which, double (*function)(double)) {
        const Eigen::Index at = which * units + unit;
        return through(function, {gates.value(at), std::sqrt(gates.squared_error(at))});
      };
      const Inexact forget = gate(1, sigmoid);
      const Inexact added = product(gate(0, sigmoid), gate(2, hyperbolic_tangent));
      const Inexact kept = product(forget, {c.value(unit), 0});
      const double value = kept.value + added.value;
      const double old_error = (forget.value + forget.error) * std::sqrt(c.squared_error(unit));
      const double new_error = std::hypot(kept.error, added.error, one_rounding_of(value));
      // A step that adds what the last one did errs as it did, and such errors add up in full.
      const bool steady = std::abs(added.value - std::exchange(last_added_(unit), added.value)) <=
                          kStagedMargin * added.error;
      const double power = steady ? 1 : kPartlyAlike;
      const Inexact cell{
          value, std::pow(std::pow(old_error, power) + std::pow(new_error, power), 1 / power)};
      set(c, unit, cell);
      set(h, unit, product(gate(3, sigmoid), through(hyperbolic_tangent, cell)));
    }
  }

  Staged h;
  Staged c;

 private:
  double one_rounding_of(double value) const {
    return rounding_ * std::max(std::abs(value), smallest_normal_);
  }

  /// By a chord across the whole margin, since a saturated gate has no slope.
  Inexact through(double (*function)(double), Inexact x) const {
    const double y = function(x.value);
    const double reach = kStagedMargin * x.error;
    const double chord = std::max(function(x.value + reach) - y, y - function(x.value - reach));
    return {y, std::isfinite(x.error)
                   ? chord / kStagedMargin + 4 * call_.limits.roundoff + one_rounding_of(y)
                   : HUGE_VAL};
  }

  Inexact product(Inexact a, Inexact b) const {
    const double value = a.value * b.value;
    return {value, std::hypot(a.value * b.error, b.value * a.error, one_rounding_of(value)) +
                       a.error * b.error};
  }

  static void set(Staged& state, Eigen::Index unit, Inexact to) {
    state.value(unit) = to.value;
    // A NaN comes out whatever the rounding.
    state.squared_error(unit) = std::isnan(to.value) ? 0 : to.error * to.error;
  }

  const OracleCall& call_;
  RowArray last_added_;
  double rounding_;
  double smallest_normal_;
};

/// Once h may be off by a quarter its errors no longer follow slopes, and only its range holds.
Expected hidden_state(const Staged& h, const OracleCall& call) {
  Expected result = with_margin(h, call);
  for (double& bound : result.bound.values) bound = bound > 0.25 ? 2 : bound;
  return result;
}

std::vector<Expected> oracle(const OracleCall& call) {
  const auto w_ih = array_of(call["w_ih"]);
  const auto w_hh = array_of(call["w_hh"]);
  const Array hh_squares = w_hh.square();
  const RowArray bias = row_or_zeros(call, "bias", w_hh.rows());
  const Staged inputs =
      rounded(projected(exact_stage(array_of(call["x"])), w_ih, w_ih.square(), call), call);
  const double sum_error = (call.growth(w_ih.cols() + w_hh.cols()) + 2) * call.limits.roundoff;
  Cells cells(call, w_hh.cols());
  Staged y = exact_stage(Array::Zero(call["x"].rows, w_hh.cols()));
  for (Eigen::Index step = 0; step < y.value.rows(); ++step) {
    Staged gates = rounded(projected(cells.h, w_hh, hh_squares, call), call);
    gates.value += inputs.value.row(step) + bias;
    gates.squared_error += inputs.squared_error.row(step) + (sum_error * bias).square();
    cells.step(rounded(std::move(gates), call));
    y.value.row(step) = cells.h.value;
    y.squared_error.row(step) = cells.h.squared_error;
  }
  return {hidden_state(y, call), hidden_state(cells.h, call), with_margin(cells.c, call)};
}

/// Weights are drawn as PyTorch starts them, within 1 / sqrt(units). A scale of 0 leaves out the
/// bias.
std::vector<InputPlan> inputs(int64_t width, int64_t units, double bias_scale) {
  const double scale = 0.5 / std::sqrt(static_cast<double>(std::max<int64_t>(units, 1)));
  std::vector<InputPlan> plans{{"x", true, {width}},
                               {"w_ih", false, {4 * units, width}, scale},
                               {"w_hh", false, {4 * units, units}, scale}};
  if (bias_scale > 0) plans.push_back({"bias", false, {4 * units}, bias_scale});
  return plans;
}

}  // namespace

Reference lstm() {
  return {"lstm",
          Independent::neither,
          oracle,
          {{"", [](const Sizes& sizes) { return inputs(sizes.dim, sizes.dim, 0.25); }},
           {"more units, no bias",
            [](const Sizes& sizes) { return inputs(sizes.dim, sizes.dim + 2, 0); }},
           {"gates held open or shut",
            [](const Sizes& sizes) { return inputs(sizes.dim, sizes.dim, 2); }},
           {"three units", [](const Sizes& sizes) {
              std::vector<InputPlan> plans = inputs(sizes.dim, 3, 0.25);
              // Wide rows would otherwise hold every gate open or shut.
              plans[1].scale = 0.5 / std::sqrt(static_cast<double>(sizes.dim + 1));
              return plans;
            }}}};
}

}  // namespace jagbench::references

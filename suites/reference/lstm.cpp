#include <utility>

#include "suites/reference/staged.h"

namespace jagbench::references {
namespace {

/// A cell's old error comes back to it through h, so its new error is partly alike. They add as
/// the power 1.5: between 1, for errors that are the same, and 2, for independent ones.
double sum_of_partly_alike(double a, double b) {
  return std::pow(a * std::sqrt(a) + b * std::sqrt(b), 2.0 / 3);
}

/// A value and its error.
struct Inexact {
  double value;
  double error;
};

/// A gate's function, which is middle + scale tanh(scale x).
struct Squashing {
  double (*at)(double);
  double middle;
  double scale;

  /// The most that it moves from `y`, its value at `x`, within `reach`. That is on the side of 0.
  double chord(double x, double y, double reach) const {
    // Below this, tanh(step) is step to seven digits, so the addition formula needs no call.
    constexpr double kSmallStep = 5e-4;
    const double step = scale * reach;
    if (!(step < kSmallStep)) return std::abs(y - at(x - std::copysign(reach, x)));
    const double height = std::abs(y - middle) / scale;
    return scale * step * (1 - height * height) / (1 - height * step);
  }
};

constexpr Squashing kSigmoid{[](double x) { return 1 / (1 + std::exp(-x)); }, 0.5, 0.5};
constexpr Squashing kTanh{[](double x) { return std::tanh(x); }, 0, 1};

double root_of_squares(double a, double b, double c) { return std::sqrt(a * a + b * b + c * c); }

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
      const auto gate = [&](int which, const Squashing& function) {
        const Eigen::Index at = which * units + unit;
        return through(function, {gates.value(at), std::sqrt(gates.squared_error(at))});
      };
      const Inexact forget = gate(1, kSigmoid);
      const Inexact added = product(gate(0, kSigmoid), gate(2, kTanh));
      const Inexact kept = product(forget, {c.value(unit), 0});
      const double value = kept.value + added.value;
      const double old_error = (forget.value + forget.error) * std::sqrt(c.squared_error(unit));
      const double new_error = root_of_squares(kept.error, added.error, one_rounding_of(value));
      // A step that adds what the last one did errs as it did, and such errors add up in full.
      const bool steady = std::abs(added.value - std::exchange(last_added_(unit), added.value)) <=
                          kStagedMargin * added.error;
      const Inexact cell{
          value, steady ? old_error + new_error : sum_of_partly_alike(old_error, new_error)};
      set(c, unit, cell);
      set(h, unit, product(gate(3, kSigmoid), through(kTanh, cell)));
    }
  }

  Staged h;
  Staged c;

 private:
  double one_rounding_of(double value) const {
    return rounding_ * std::max(std::abs(value), smallest_normal_);
  }

  /// By a chord across the whole margin, since a saturated gate has no slope.
  Inexact through(const Squashing& function, Inexact x) const {
    const double y = function.at(x.value);
    const double chord = function.chord(x.value, y, kStagedMargin * x.error);
    return {y, std::isfinite(x.error)
                   ? chord / kStagedMargin + 4 * call_.limits.roundoff + one_rounding_of(y)
                   : HUGE_VAL};
  }

  Inexact product(Inexact a, Inexact b) const {
    const double value = a.value * b.value;
    return {value, root_of_squares(a.value * b.error, b.value * a.error, one_rounding_of(value)) +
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
  // Their inputs are projected together, and then stay in the cache.
  constexpr Eigen::Index kStepsAtOnce = 96;
  const auto x = array_of(call["x"]);
  const auto w_hh = array_of(call["w_hh"]);
  const Array hh_squares = w_hh.square();
  const RowArray bias = row_or_zeros(call, "bias", w_hh.rows());
  const double sum_error = (call.growth(x.cols() + w_hh.cols()) + 2) * call.limits.roundoff;
  Cells cells(call, w_hh.cols());
  Staged y = exact_stage(Array::Zero(call["x"].rows, w_hh.cols()));
  Staged inputs;
  for (Eigen::Index step = 0; step < y.value.rows(); ++step) {
    const Eigen::Index row = step % kStepsAtOnce;
    if (row == 0) {
      const Staged rows = exact_stage(x.middleRows(step, std::min(kStepsAtOnce, x.rows() - step)));
      inputs = rounded(projected(rows, call.tensor("w_ih"), call), call);
    }
    Staged gates = rounded(projected(cells.h, w_hh, hh_squares, call), call);
    gates.value += inputs.value.row(row) + bias;
    gates.squared_error += inputs.squared_error.row(row) + (sum_error * bias).square();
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
  return {.name = "lstm",
          .independent = Independent::neither,
          .forward = oracle,
          .variants = {{"", [](const Sizes& sizes) { return inputs(sizes.dim, sizes.dim, 0.25); }},
                       {"more units, no bias",
                        [](const Sizes& sizes) { return inputs(sizes.dim, sizes.dim + 2, 0); }},
                       {"gates held open or shut",
                        [](const Sizes& sizes) { return inputs(sizes.dim, sizes.dim, 2); }},
                       {"three units",
                        [](const Sizes& sizes) {
                          std::vector<InputPlan> plans = inputs(sizes.dim, 3, 0.25);
                          // Wide rows would otherwise hold every gate open or shut.
                          plans[1].scale = 0.5 / std::sqrt(static_cast<double>(sizes.dim + 1));
                          return plans;
                        }}},
          .read_in_place = {"w_ih"}};
}

}  // namespace jagbench::references

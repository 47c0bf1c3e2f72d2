#include "suites/reference/arrays.h"

namespace jagbench::references {
namespace {

/// An RMS norm is a layer norm that takes the mean for 0.
enum class Centre : uint8_t { mean, zero };

/// Rows brought to a variance of 1 about their centre, and how far a correct kernel may be from
/// that.
struct Normalised {
  Centre centre;
  Array unit;
  Array unit_error;
  ColumnArray deviation;
  ColumnArray stretch;  ///< The deviation's relative error.
  /// Rows of which nothing can be asked: their squares overflow, or they divide noise by noise.
  Eigen::Array<bool, Eigen::Dynamic, 1> lost;

  Normalised(const OracleCall& call, Centre about) : centre(about) {
    const auto x = array_of(call["x"]);
    const auto width = static_cast<double>(x.cols());
    const ColumnArray magnitude = x.abs().rowwise().sum();
    const Array centred = x.colwise() - taken_away(x.rowwise().sum() / width);
    const ColumnArray squares = centred.square().rowwise().sum();
    deviation = (squares / width + call.problem.param<double>("eps")).sqrt();
    unit = centred.colwise() / deviation;

    // The mean's error shifts every element, and disturbs the deviation by up to as much.
    const double growth = call.growth(x.cols());
    const ColumnArray shift =
        taken_away((growth + 2) * call.limits.roundoff * magnitude / width / deviation);
    stretch = shift + (growth / 2 + 8) * call.limits.roundoff;
    unit_error = (unit.abs().colwise() * stretch).colwise() + shift;
    lost = (squares + magnitude > call.limits.largest && magnitude.isFinite()) ||
           deviation.square() < call.limits.smallest_normal;
  }

  /// Means of the rows, or their errors, if the norm takes means away, and otherwise zeros.
  ColumnArray taken_away(const ColumnArray& means) const {
    return centre == Centre::mean ? means : ColumnArray::Zero(means.size());
  }

  /// What rounding the mean, the centred row, the variance and its root may add to `unit_error`.
  Array unit_steps(const OracleCall& call) const {
    // The usual eps of an RMS norm is too small to be a normal f16, as are the squares near it.
    if (centre == Centre::zero)
      return 3 * one_step(unit, call) +
             unit.abs().colwise() * (call.step.least / deviation.square());
    const auto x = array_of(call["x"]);
    const ColumnArray shift =
        one_step(x.rowwise().sum() / static_cast<double>(x.cols()), call) / deviation;
    return (3 * one_step(unit, call) + unit.abs().colwise() * shift.square().min(1)).colwise() +
           shift;
  }

  Array unless_lost(const Array& bound, const FloatLimits& limits) const {
    return lost.replicate(1, bound.cols()).select(kUnconstrained, bound + limits.smallest_normal);
  }
};

template <Centre kCentre>
std::vector<Expected> oracle(const OracleCall& call) {
  const Normalised rows(call, kCentre);
  const RowArray weight = row_of(call["weight"]);
  const RowArray bias = row_or_zeros(call, "bias", weight.cols());
  const Array bound =
      (rows.unit_error.rowwise() * weight.abs()).rowwise() + 2 * call.limits.roundoff * bias.abs();
  return {with_steps(expected((rows.unit.rowwise() * weight).rowwise() + bias,
                              rows.unless_lost(bound, call.limits)),
                     call,
                     [&]() -> Array { return rows.unit_steps(call).rowwise() * weight.abs(); })};
}

template <Centre kCentre>
std::vector<Expected> backward(const OracleCall& call) {
  const Normalised rows(call, kCentre);
  const Array grad_y = array_of(call["grad_y"]);
  const double roundoff = call.limits.roundoff;
  const double mean_error = (call.growth(grad_y.cols()) + 8) * roundoff;
  const auto mean_of = [](const Array& terms) -> Array {
    return (terms.rowwise().sum() / static_cast<double>(terms.cols()))
        .eval()
        .replicate(1, terms.cols());
  };
  const Array h = grad_y.rowwise() * row_of(call["weight"]);
  const auto level_of = [&](const Array& terms) -> Array {
    return rows.taken_away(terms.rowwise().sum() / static_cast<double>(terms.cols()))
        .replicate(1, terms.cols());
  };
  const Array slope = mean_of(h * rows.unit);
  const Array slope_error = mean_of(h.abs() * (rows.unit_error + mean_error * rows.unit.abs()));
  const Array core = h - level_of(h) - rows.unit * slope;
  const Array core_error = 4 * roundoff * h.abs() + mean_error * level_of(h.abs()) +
                           rows.unit_error * (slope.abs() + slope_error) +
                           rows.unit.abs() * slope_error;
  const Array bound =
      (core_error + (core.abs() + core_error).colwise() * rows.stretch).colwise() / rows.deviation;

  const Array magnitude =
      mean_of((h.abs() + grad_y.abs()) * (1 + rows.unit.abs())) * 2 * static_cast<double>(h.cols());
  const auto x_steps = [&]() -> Array {
    const Array unit_steps = rows.unit_steps(call);
    const Array slope_steps = mean_of(h.abs() * unit_steps);
    const Array core_steps = 3 * one_step(h.abs() + level_of(h.abs()), call) +
                             unit_steps * (2 * slope.abs() + slope_steps) +
                             rows.unit.abs() * slope_steps;
    return core_steps.colwise() / rows.deviation;
  };
  std::vector<Expected> gradients{
      with_steps(expected(core.colwise() / rows.deviation,
                          unless_overflowing(rows.unless_lost(bound, call.limits), magnitude,
                                             call.limits)),
                 call, x_steps),
      with_steps(
          summed(grad_y * rows.unit, rows.unless_lost(grad_y.abs() * rows.unit_error, call.limits)),
          call, [&] { return column_norms(grad_y * rows.unit_steps(call)); })};
  if (call.has("bias")) gradients.push_back(summed_inputs(grad_y, call));
  return gradients;
}

std::vector<InputPlan> without_bias(const Sizes& sizes) {
  return {{"x", true, {sizes.dim}}, {"weight", false, {sizes.dim}}};
}

std::vector<InputPlan> with_bias(const Sizes& sizes) {
  return {{"x", true, {sizes.dim}}, {"weight", false, {sizes.dim}}, {"bias", false, {sizes.dim}}};
}

}  // namespace

Reference layer_norm() {
  return {"layer_norm",
          Independent::rows,
          oracle<Centre::mean>,
          {{"", with_bias}, {"no bias", without_bias}, {"a large eps", with_bias, {{"eps", 0.5}}}},
          backward<Centre::mean>};
}

Reference rms_norm() {
  return {"rms_norm",
          Independent::rows,
          oracle<Centre::zero>,
          {{"", without_bias}, {"a large eps", without_bias, {{"eps", 0.5}}}},
          backward<Centre::zero>};
}

}  // namespace jagbench::references

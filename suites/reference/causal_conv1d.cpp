#include "suites/reference/arrays.h"

namespace jagbench::references {
namespace {

constexpr int64_t kUsualWidth = 4;

/// The weights that multiply the row `lag` places earlier.
RowArray taps_at(const Matrix& weight, int64_t lag) {
  return array_of(weight).col(weight.columns - 1 - lag).transpose();
}

/// Each row from itself and the rows before it.
Expected filtered(const Array& x, const RowArray& bias, const OracleCall& call) {
  const Matrix& weight = call["weight"];
  const int64_t rows = x.rows();
  Array sum = Array::Zero(rows, x.cols());
  Array magnitude = bias.abs().replicate(rows, 1);
  Array squares = Array::Zero(call.step ? rows : 0, x.cols());
  for (int64_t lag = 0; lag < std::min(weight.columns, rows); ++lag) {
    const Array terms = x.topRows(rows - lag).rowwise() * taps_at(weight, lag);
    sum.bottomRows(rows - lag) += terms;
    magnitude.bottomRows(rows - lag) += terms.abs();
    if (call.step) squares.bottomRows(rows - lag) += terms.square();
  }
  // Each product rounds once before it is summed, and may be flushed.
  Array bound =
      unless_overflowing((call.growth(weight.columns + 1) + 1) * call.limits.roundoff * magnitude +
                             static_cast<double>(weight.columns + 1) * call.limits.smallest_normal,
                         magnitude, call.limits);
  // A kernel may multiply the zeros before the first row or skip them, which differs only for a
  // weight that is not finite.
  for (int64_t column = 0; column < weight.rows; ++column) {
    for (int64_t lag = 1; lag < weight.columns; ++lag) {
      if (!std::isfinite(array_of(weight)(column, weight.columns - 1 - lag)))
        bound.col(column).head(std::min(lag, rows)) = kUnconstrained;
    }
  }
  return with_steps(expected(sum.rowwise() + bias, bound), call, [&]() -> Array {
    return one_step(sum, call) + kScatter * one_step(squares.sqrt(), call);
  });
}

std::vector<Expected> oracle(const OracleCall& call) {
  return {filtered(array_of(call["x"]), row_or_zeros(call, "bias", call["weight"].rows), call)};
}

/// A row's gradient comes from the rows after it, so this is the same filter on the item upside
/// down.
Expected gradient_of_x(const OracleCall& call) {
  Expected gradient = filtered(array_of(call["grad_y"]).colwise().reverse(),
                               RowArray::Zero(call["weight"].rows), call);
  for (Matrix* matrix : {&gradient.value, &gradient.bound, &gradient.steps})
    *matrix = matrix_of(array_of(*matrix).colwise().reverse());
  return gradient;
}

/// One item's part of the sum over the batch.
Expected gradient_of_weight(const OracleCall& call) {
  const auto x = array_of(call["x"]);
  const auto grad_y = array_of(call["grad_y"]);
  const int64_t rows = x.rows();
  const int64_t taps = call["weight"].columns;
  // These have a row for each tap, where the weight has a column.
  Array sum = Array::Zero(taps, x.cols());
  Array magnitude = sum;
  Array norms = sum;
  for (int64_t lag = 0; lag < std::min(taps, rows); ++lag) {
    const Array terms = x.topRows(rows - lag) * grad_y.bottomRows(rows - lag);
    sum.row(taps - 1 - lag) = terms.colwise().sum();
    magnitude.row(taps - 1 - lag) = terms.abs().colwise().sum();
    if (call.step) norms.row(taps - 1 - lag) = column_norms(terms);
  }
  Array errors =
      call.limits.roundoff * magnitude + static_cast<double>(rows) * call.limits.smallest_normal;
  // As in `filtered`, where now the zeros meet the first rows of grad_y.
  for (int64_t row = 0; row < std::min(taps - 1, rows); ++row) {
    for (int64_t column = 0; column < x.cols(); ++column) {
      if (!std::isfinite(grad_y(row, column)))
        errors.col(column).head(taps - 1 - row) = kUnconstrained;
    }
  }
  return with_steps(
      {matrix_of(sum.transpose()), matrix_of(errors.transpose()), matrix_of(magnitude.transpose())},
      call, [&] { return one_step(norms.transpose(), call); });
}

std::vector<Expected> backward(const OracleCall& call) {
  std::vector<Expected> gradients{gradient_of_x(call), gradient_of_weight(call)};
  if (call.has("bias")) gradients.push_back(summed_inputs(array_of(call["grad_y"]), call));
  return gradients;
}

/// It has `usual_taps` unless a sweep says otherwise.
Variant with_taps(std::string name, int64_t usual_taps, bool bias) {
  const auto inputs = [=](const Sizes& sizes) {
    const int64_t taps = sizes.axis("conv_width", usual_taps);
    std::vector<InputPlan> plans{
        {"x", true, {sizes.dim}},
        {"weight", false, {sizes.dim, taps}, 1 / std::sqrt(static_cast<double>(taps))}};
    if (bias) plans.push_back({"bias", false, {sizes.dim}});
    return plans;
  };
  const SizeAxis width{.name = "conv_width",
                       .help = "For causal_conv1d: rows that the filter covers (default: 4)",
                       .fallback = kUsualWidth};
  return {std::move(name), inputs, {}, {.axes = {width}}};
}

}  // namespace

Reference causal_conv1d() {
  return {"causal_conv1d",
          Independent::neither,
          oracle,
          {with_taps("", kUsualWidth, true), with_taps("three taps, no bias", 3, false),
           without_real_sizes(with_taps("one tap", 1, true)),
           with_taps("more taps than most items have rows", 37, true)},
          backward};
}

}  // namespace jagbench::references

#include "suites/reference/arrays.h"

namespace jagbench::references {
namespace {

std::vector<Expected> oracle(const OracleCall& call) {
  const auto x = array_of(call["x"]);
  if (x.size() == 0) return {expected(x, x)};
  const RowArray weight = row_of(call["weight"]);
  const RowArray bias = row_or_zeros(call, "bias", x.cols());
  const ColumnArray mean = x.rowwise().mean();
  const Array centred = x.colwise() - mean;
  const ColumnArray squares = centred.square().rowwise().sum();
  const ColumnArray deviation =
      (squares / static_cast<double>(x.cols()) + std::get<double>(call.params.at("eps"))).sqrt();
  const Array unit = centred.colwise() / deviation;
  const Array y = (unit.rowwise() * weight).rowwise() + bias;

  // The mean's error shifts every element, and disturbs the deviation by up to as much.
  const double roundoff = call.limits.roundoff;
  const double growth = sum_growth(x.cols());
  const ColumnArray shift = (growth + 2) * roundoff * x.abs().rowwise().mean() / deviation;
  const ColumnArray stretch = shift + (growth / 2 + 8) * roundoff;
  const Array unit_error = (unit.abs().colwise() * stretch).colwise() + shift;
  Array bound = (unit_error.rowwise() * weight.abs()).rowwise() +
                (2 * roundoff * bias.abs() + call.limits.smallest_normal);
  const ColumnArray magnitude = squares + x.abs().rowwise().sum();
  bound = unless_overflowing(bound, magnitude.replicate(1, x.cols()), call.limits);
  // With no eps, a row that does not vary divides noise by noise.
  const Array variance = deviation.square().replicate(1, x.cols());
  return {expected(y, (variance < call.limits.smallest_normal).select(kUnconstrained, bound))};
}

std::vector<InputPlan> without_bias(int64_t /*batch*/, int64_t dim) {
  return {{"x", true, {dim}}, {"weight", false, {dim}}};
}

std::vector<InputPlan> with_bias(int64_t /*batch*/, int64_t dim) {
  return {{"x", true, {dim}}, {"weight", false, {dim}}, {"bias", false, {dim}}};
}

}  // namespace

Reference layer_norm() {
  return {"layer_norm",
          Independent::rows,
          oracle,
          {{"", with_bias}, {"no bias", without_bias}, {"a large eps", with_bias, {{"eps", 0.5}}}}};
}

}  // namespace jagbench::references

#include "suites/reference/elements.h"

namespace jagbench::references {
namespace {

std::vector<Expected> oracle(const OracleCall& call) {
  const std::vector<double>& x = call["x"].values;
  double squares = 0;
  bool whole_numbers = true;
  for (const double element : x) {
    squares += element * element;
    whole_numbers = whole_numbers && element == std::floor(element);
  }
  const FloatLimits& limits = call.limits;
  const double norm = std::sqrt(squares);
  // Small whole numbers add up exactly, so with them one lost element shows however long the item.
  const double growth =
      whole_numbers && squares * limits.roundoff <= 1 ? 0 : call.growth(std::ssize(x));
  const double flushed = static_cast<double>(x.size()) * limits.smallest_normal;
  const double bound =
      (growth / 2 + 3) * limits.roundoff * norm + std::min(std::sqrt(flushed), flushed / norm);
  // The root halves the errors of the squares and of their sum.
  return {{.value = {1, 1, {norm}},
           .bound = {1, 1, {unless_overflowing(bound, squares, limits)}},
           .steps = {1, 1, {call.step.of(norm)}}}};
}

std::vector<InputPlan> inputs(const Sizes& sizes) { return {{"x", true, flat_or_rows(sizes.dim)}}; }

}  // namespace

Reference l2_norm() {
  return {.name = "l2_norm",
          .independent = Independent::neither,
          .forward = oracle,
          .variants = {{"", inputs, {}, SizeKind::elements()},
                       flat({"flat", inputs}),
                       two_ragged_dims()},
          .sums_rows = true};
}

}  // namespace jagbench::references

#include "impl/core/named.h"
#include "suites/reference/elements.h"

namespace jagbench::references {
namespace {

/// An exponential, a logarithm or a division, and a few sums.
constexpr double kRoundoffs = 20;

struct RowSoftmax {
  double peak = -HUGE_VAL;
  double total = 0;
  /// The total's relative error, in roundoffs.
  double roundoffs = 0;

  RowSoftmax(const double* logits, int64_t classes, const OracleCall& call) {
    for (int64_t i = 0; i < classes; ++i) peak = std::max(peak, logits[i]);
    for (int64_t i = 0; i < classes; ++i) {
      const double term = std::exp(logits[i] - peak);
      total += term;
      // Rounding x - peak moves its exponential by that many roundoffs.
      if (term > 0) roundoffs += term * (peak - logits[i]);
    }
    roundoffs = roundoffs / total + call.growth(classes) + kRoundoffs;
  }

  /// What rounding its steps may add to a log-probability of this size. They are the total, its
  /// logarithm, that plus the peak, and the difference.
  double log_steps(double size, const OracleCall& call) const {
    return call.step.of(2 + std::log(total) + std::abs(peak) / 2 + size);
  }
};

/// Calls `visit(row, its logits, its target, its softmax)` for the rows that are not ignored.
template <class Visit>
void for_each_counted_row(const OracleCall& call, const Visit& visit) {
  const Matrix& logits = call["logits"];
  for (int64_t row = 0; row < logits.rows; ++row) {
    const double target = *row_at(call["target"], row);
    if (target == call.problem.param<double>("ignore_index")) continue;
    visit(row, row_at(logits, row), static_cast<int64_t>(target),
          RowSoftmax(row_at(logits, row), logits.columns, call));
  }
}

bool is_averaged(const Problem& problem) {
  return problem.param<std::string>("reduction") == "mean";
}

double counted_rows(const Problem& problem, const Values& inputs) {
  const Value& target = get_named(inputs, "target", "input");
  int64_t rows = problem.lengths.total();
  for (int64_t item = 0; item < target.tensor_count(); ++item)
    rows -=
        std::ranges::count(target.tensor(item).to_doubles(), problem.param<double>("ignore_index"));
  return static_cast<double>(rows);
}

/// An ignored row's is exactly 0.
Expected row_losses(const OracleCall& call) {
  const Matrix none = zeros(call["logits"].rows, 1);
  Expected losses{.value = none, .bound = none, .steps = none};
  for_each_counted_row(
      call, [&](int64_t row, const double* logits, int64_t target, const RowSoftmax& softmax) {
        const double loss = softmax.peak - logits[target] + std::log(softmax.total);
        *row_at(losses.value, row) = loss;
        // A kernel may add the peak to the logarithm before it takes the target's logit away.
        *row_at(losses.bound, row) =
            (softmax.roundoffs + std::abs(softmax.peak) + 6 * loss) * call.limits.roundoff;
        *row_at(losses.steps, row) = softmax.log_steps(loss, call);
      });
  return losses;
}

std::vector<Expected> oracle(const OracleCall& call) {
  Expected losses = row_losses(call);
  if (!is_averaged(call.problem)) return {std::move(losses)};
  double sum = 0;
  double bound = 0;
  double steps = 0;
  for (int64_t row = 0; row < losses.value.rows; ++row) {
    sum += *row_at(losses.value, row);
    bound += *row_at(losses.bound, row);
    steps = std::hypot(steps, *row_at(losses.steps, row));
  }
  return {{.value = {1, 1, {sum}},
           .bound = {1, 1, {bound}},
           .magnitude = {1, 1, {sum}},
           .steps = {1, 1, {steps}}}};
}

std::vector<Expected> backward(const OracleCall& call) {
  const int64_t classes = call["logits"].columns;
  Expected gradient{zeros(call["logits"].rows, classes), zeros(call["logits"].rows, classes)};
  if (call.step) gradient.steps = gradient.value;
  const FloatLimits& limits = call.limits;
  for_each_counted_row(call, [&](int64_t row, const double* logits, int64_t target,
                                 const RowSoftmax& softmax) {
    const double share = is_averaged(call.problem) ? call["grad_y"].values.front() / call.divisor
                                                   : *row_at(call["grad_y"], row);
    for (int64_t i = 0; i < classes; ++i) {
      const double p = std::exp(logits[i] - softmax.peak) / softmax.total;
      const double roundoffs =
          (p > 0 ? p * (2 * (softmax.peak - logits[i]) + softmax.roundoffs) : 0) +
          (i == target ? 4 : 0);
      row_at(gradient.value, row)[i] = (p - (i == target ? 1 : 0)) * share;
      row_at(gradient.bound, row)[i] =
          std::isinf(share)
              ? kUnconstrained
              : (roundoffs * limits.roundoff + 2 * limits.smallest_normal) * std::abs(share) +
                    limits.smallest_normal;
      if (!call.step) continue;
      const double p_steps = p > 0 ? p * std::expm1(softmax.log_steps(-std::log(p), call)) : 0;
      row_at(gradient.steps, row)[i] =
          p_steps * std::abs(share) + 2 * call.step.of((p + (i == target ? 1 : 0)) * share);
    }
  });
  return {gradient};
}

Variant ignoring(std::string name, double share, int64_t index) {
  const auto inputs = [=](const Sizes& sizes) {
    return std::vector<InputPlan>{{"logits", true, {sizes.dim}},
                                  {.name = "target",
                                   .ragged = true,
                                   .shape = {},
                                   .index_range = IndexRange{sizes.dim, share, index}}};
  };
  return {std::move(name), inputs, {{"ignore_index", static_cast<double>(index)}}};
}

Variant unreduced(Variant variant) {
  variant.params["reduction"] = std::string("none");
  return variant;
}

}  // namespace

Reference cross_entropy() {
  return {.name = "cross_entropy",
          .independent = Independent::rows,
          .forward = oracle,
          .variants = {ignoring("", 0, -100), ignoring("some rows ignored", 0.3, -100),
                       ignoring("a class ignored", 0.2, 1),
                       unreduced(ignoring("a loss for each row", 0.3, -100))},
          .backward = backward,
          .sums_rows = true,
          .divisor = counted_rows,
          .softmax = Softmax::over_columns};
}

}  // namespace jagbench::references

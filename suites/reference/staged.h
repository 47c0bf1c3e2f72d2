#pragma once

#include "suites/reference/products.h"

// Errors for ops of many stages. Worst cases would multiply, stage after stage, into a bound that
// any result meets. So each stage's own error is taken at its usual bound, errors are carried
// through the later stages as a root of summed squares, and the end result gets a margin.
namespace jagbench::references {

/// A rounding's bound is at least 1.7 of its standard deviations, so this makes over five.
inline constexpr double kStagedMargin = 3;

/// Beyond this relative error, carrying it along a slope no longer holds.
inline constexpr double kLargestDrift = 0.25 / kStagedMargin;

/// Values, and the squares of their errors. Those are inf or NaN where nothing can be asked.
struct Staged {
  Array value;
  Array squared_error;

  Staged rows(int64_t first, int64_t count) const {
    return {value.middleRows(first, count), squared_error.middleRows(first, count)};
  }
  Staged columns(int64_t first, int64_t count) const {
    return {value.middleCols(first, count), squared_error.middleCols(first, count)};
  }
};

inline Staged sum_of(const Staged& a, const Staged& b) {
  return {a.value + b.value, a.squared_error + b.squared_error};
}

inline Staged exact_stage(const Array& value) {
  return {value, Array::Zero(value.rows(), value.cols())};
}

/// A stage may be stored in the problem's dtype.
inline Staged rounded(Staged stage, const OracleCall& call) {
  const FloatLimits limits = limits_of(call.problem.dtype());
  const double roundoff = std::max(limits.roundoff, call.limits.roundoff);
  const double least = std::max(call.limits.smallest_normal, roundoff * limits.smallest_normal);
  stage.squared_error =
      (stage.value.abs() > limits.largest)
          .select(HUGE_VAL, stage.squared_error + (roundoff * stage.value.abs() + least).square());
  return stage;
}

/// x weight', where `squares` holds the weight's.
inline Staged projected(const Staged& x, const ArrayRef& weight, const ArrayRef& squares,
                        const OracleCall& call) {
  const double own = std::pow((call.growth(weight.cols()) + 2) * call.limits.roundoff, 2);
  Array y = times_transpose(x.value, weight);
  Array squared_error =
      times_transpose(x.squared_error + own * x.value.square(), squares) + own * y.square();
  return {std::move(y), std::move(squared_error)};
}

/// The same for a weight that is read in place, a few rows at a time.
Staged projected(const Staged& x, const Tensor& weight, const OracleCall& call);

/// Attention among an item's rows, in as many heads as the call's parameter says. `k` and `v` may
/// have fewer. The result is rounded.
Staged self_attention(const Staged& q, const Staged& k, const Staged& v, bool causal,
                      const OracleCall& call);

/// down(silu(gate x) * up x), with the call's `gate_weight`, `up_weight` and `down_weight`, which
/// it must read in place. The result is not rounded.
Staged gated_mlp(const Staged& x, const OracleCall& call);

/// A weight that is drawn as PyTorch starts a layer's: within 1 / sqrt(its inputs).
InputPlan initial_weight(std::string name, const Dims& shape);

/// Asks for NaN in `count` rows of `output`, whatever their bounds were.
void require_nan(Expected& output, int64_t first, int64_t count);

/// Each stage's rounding is in the bound already. The ordinary grade has as much again for the
/// steps within a stage.
inline Expected with_margin(const Staged& stage, const OracleCall& call) {
  const Array bound = kStagedMargin * stage.squared_error.sqrt();
  return with_steps(expected(stage.value, bound.isFinite().select(bound, kUnconstrained)), call,
                    [&]() -> const Array& { return bound; });
}

}  // namespace jagbench::references

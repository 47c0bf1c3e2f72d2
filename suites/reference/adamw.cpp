#include "suites/reference/elements.h"

namespace jagbench::references {
namespace {

void set(Expected& output, size_t i, double value, double bound) {
  output.value.values[i] = value;
  output.bound.values[i] = bound;
}

/// The step of the optimizer, for a kernel whose arithmetic has these limits.
std::vector<Expected> update_within(const FloatLimits& limits, const OracleCall& call) {
  const auto param = [&](const char* name) { return call.problem.param<double>(name); };
  const double beta1 = param("beta1");
  const double beta2 = param("beta2");
  const double eps = param("eps");
  const double decay = param("lr") * param("weight_decay");
  const double step_size = param("lr") / (1 - std::pow(beta1, param("step")));
  const double root_correction = std::sqrt(1 - std::pow(beta2, param("step")));
  const auto [u, tiny, largest] = limits;
  const Matrix& params = call["param"];
  const double* grads = call["grad"].values.data();
  const double* means = call["exp_avg"].values.data();
  const double* squares = call["exp_avg_sq"].values.data();
  std::vector<Expected> outputs(3, {params, params});
  for (size_t i = 0; i < params.values.size(); ++i) {
    const double g = grads[i];
    const double m = beta1 * means[i] + (1 - beta1) * g;
    const double v = beta2 * squares[i] + (1 - beta2) * g * g;
    const double m_error = 4 * u * (std::abs(means[i]) + (1 - beta1) * std::abs(g)) + 2 * tiny;
    const double v_error = 5 * u * (std::abs(squares[i]) + (1 - beta2) * g * g) + 2 * tiny;
    const double divisor = std::sqrt(v) / root_correction + eps;
    const double divisor_error =
        std::min(v_error / std::sqrt(v), std::sqrt(v_error)) / root_correction + 6 * u * divisor;
    const double update = step_size * m / divisor;
    const double p = params.values[i];
    const double p_error =
        4 * u * (std::abs(p) * (1 + decay) + 2 * std::abs(update)) + tiny +
        (std::isinf(divisor) ? 0
                             : (step_size * m_error + std::abs(update) * divisor_error) /
                                   (divisor - divisor_error));

    // As m + (1 - beta1) (g - m), which is how PyTorch has it, an inf may turn to NaN.
    const bool m_lost = std::isinf(means[i]) || (std::isinf(g) && beta1 <= 0.5) ||
                        (std::isfinite(g) && std::abs(g) + std::abs(means[i]) > largest);
    const bool v_lost = std::isfinite(v) && g * g + std::abs(squares[i]) > largest;
    // Rounding may decide whether a root is of a negative number, or a division is by 0.
    const bool on_edge = std::isfinite(v) && ((squares[i] < 0 && std::abs(v) <= v_error) ||
                                              (divisor > 0 && divisor <= 2 * divisor_error));
    set(outputs[0], i, p * (1 - decay) - update,
        m_lost || v_lost || on_edge ? kUnconstrained : p_error);
    set(outputs[1], i, m, m_lost ? kUnconstrained : m_error);
    set(outputs[2], i, v, v_lost ? kUnconstrained : v_error);
  }
  return outputs;
}

std::vector<Expected> oracle(const OracleCall& call) {
  std::vector<Expected> outputs = update_within(call.limits, call);
  if (!call.step) return outputs;
  // The bounds count each step's rounding already, so they hold for the dtype's own roundoff.
  std::vector<Expected> coarse =
      update_within({call.step.relative / 2, call.step.least / 2, call.limits.largest}, call);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].steps = std::move(coarse[i].bound);
  return outputs;
}

Variant step(std::string name, Params params) {
  const auto inputs = [](const Sizes& sizes) {
    const Dims row = flat_or_rows(sizes.dim);
    return std::vector<InputPlan>{
        {"param", true, row},
        {"grad", true, row},
        {"exp_avg", true, row},
        {.name = "exp_avg_sq", .ragged = true, .shape = row, .not_negative = true}};
  };
  return {std::move(name), inputs, std::move(params), SizeKind::elements()};
}

}  // namespace

Reference adamw() {
  // Far from the defaults, so that each term is large enough to be seen in 16 bits.
  const Params bold{{"lr", 0.5},    {"beta1", 0.75},        {"beta2", 0.9},
                    {"eps", 0.125}, {"weight_decay", 0.25}, {"step", 3.0}};
  return {"adamw",
          Independent::rows,
          oracle,
          {step("", {}), flat(step("flat, a later and larger step", bold))}};
}

}  // namespace jagbench::references

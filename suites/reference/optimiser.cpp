#include "suites/reference/elements.h"

namespace jagbench::references {
namespace {

void set(Expected& output, size_t i, double value, double bound) {
  output.value.values[i] = value;
  output.bound.values[i] = bound;
}

std::vector<Expected> adamw_oracle(const OracleCall& call) {
  const auto param = [&](const char* name) { return call.problem.param<double>(name); };
  const double beta1 = param("beta1");
  const double beta2 = param("beta2");
  const double eps = param("eps");
  const double decay = param("lr") * param("weight_decay");
  const double step_size = param("lr") / (1 - std::pow(beta1, param("step")));
  const double root_correction = std::sqrt(1 - std::pow(beta2, param("step")));
  const auto [u, tiny, largest] = call.limits;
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

std::vector<Expected> l2_norm_oracle(const OracleCall& call) {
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
  return {{{1, 1, {norm}}, {1, 1, {unless_overflowing(bound, squares, limits)}}}};
}

/// Each of `names` has items <L> if the dim is 1, and otherwise <L, dim>.
Variant tensors(std::string name, const std::vector<std::string>& names, Params params = {}) {
  const auto inputs = [names](const Sizes& sizes) {
    std::vector<InputPlan> plans;
    plans.reserve(names.size());
    for (const std::string& input : names) {
      plans.push_back({.name = input,
                       .ragged = true,
                       .shape = sizes.dim == 1 ? Dims{} : Dims{sizes.dim},
                       .not_negative = input == "exp_avg_sq"});
    }
    return plans;
  };
  return {std::move(name), inputs, std::move(params), Takes::elements};
}

Variant flat(Variant variant) {
  variant.inputs = [inputs = variant.inputs](const Sizes& sizes) {
    return inputs({sizes.lengths, 1});
  };
  return variant;
}

}  // namespace

Reference adamw() {
  const std::vector<std::string> names{"param", "grad", "exp_avg", "exp_avg_sq"};
  // Far from the defaults, so that each term is large enough to be seen in 16 bits.
  const Params bold{{"lr", 0.5},    {"beta1", 0.75},        {"beta2", 0.9},
                    {"eps", 0.125}, {"weight_decay", 0.25}, {"step", 3.0}};
  return {"adamw",
          Independent::rows,
          adamw_oracle,
          {tensors("", names), flat(tensors("flat, a later and larger step", names, bold))}};
}

Reference l2_norm() {
  return {.name = "l2_norm",
          .independent = Independent::neither,
          .forward = l2_norm_oracle,
          .variants = {tensors("", {"x"}), flat(tensors("flat", {"x"})), two_ragged_dims()},
          .sums_rows = true};
}

}  // namespace jagbench::references

#include "impl/core/named.h"
#include "suites/reference/arrays.h"

namespace jagbench::references {
namespace {

using Names = std::vector<std::string>;

constexpr double kRoundoffs = 8;

/// What the arithmetic of a kernel may cost.
struct Precision {
  FloatLimits limits;
  /// In one function, such as GELU.
  double roundoffs;
};

/// A scalar function, with what bounds its error.
struct Curve {
  double (*value)(double x);
  /// The most that it can move when its argument is off by `error`.
  double (*spread)(double x, double y, double error);
  /// The size that its own rounding errors are in proportion to. Null if it is exact.
  double (*scale)(double x, double y);
};

/// The scalar functions come from the C library, which is right at every argument. Eigen's vector
/// exp is not: it stops short of 0 and of inf.
struct Pointwise {
  std::string name;
  Curve function;
  Curve derivative;
};

double unit_slope(double /*x*/, double /*y*/, double error) { return error; }
/// The slopes of GELU and SiLU peak just under 1.13.
double gated_slope(double /*x*/, double /*y*/, double error) { return 1.13 * error; }
double exp_slope(double x, double y, double error) {
  return error < 1 ? y * std::expm1(error) : std::exp(x + error);
}
double step_at_zero(double x, double /*y*/, double error) { return std::abs(x) <= error ? 1 : 0; }

double relative(double /*x*/, double y) { return std::abs(y); }
/// Reducing the angle costs an absolute error, which shows next to the zeros.
double wave_scale(double x, double y) { return std::abs(y) + std::min(std::abs(x), 1.0) / 8; }

double normal_cdf(double x) { return std::erfc(-x * M_SQRT1_2) / 2; }
double logistic(double x) { return 1 / (1 + std::exp(-x)); }

/// GELU's tanh form is x (1 + tanh z) / 2. That is x times the logistic function of 2z, which does
/// not cancel. These are 2z and its slope.
double doubled_argument(double x) { return std::sqrt(8 / M_PI) * (x + 0.044715 * x * x * x); }
double doubled_slope(double x) { return std::sqrt(8 / M_PI) * (1 + 3 * 0.044715 * x * x); }

double tanh_gelu_derivative(double x) {
  const double gate = logistic(doubled_argument(x));
  // By 100 one of the gates is 0, and an infinite slope would make a NaN of that.
  return gate +
         x * gate * logistic(-doubled_argument(x)) * doubled_slope(std::min(std::abs(x), 100.0));
}

/// 1 - tanh^2 cancels to a few roundoffs, and is then multiplied by x z' / 2. By 8, tanh is exactly
/// 1 even in f64.
double tanh_gelu_derivative_scale(double x, double /*y*/) {
  return 1 + (std::abs(x) < 8 ? std::abs(x) * doubled_slope(x) / 4 : 0);
}

const std::vector<Pointwise>& functions() {
  const Curve sine{[](double x) { return std::sin(x); }, unit_slope, wave_scale};
  const Curve cosine{[](double x) { return std::cos(x); }, unit_slope, wave_scale};
  const Curve exponential{[](double x) { return std::exp(x); }, exp_slope, relative};
  static const std::vector<Pointwise> all{
      {"relu",
       {[](double x) { return x < 0 ? 0 : x; }, unit_slope, nullptr},
       {[](double x) { return x <= 0 ? 0.0 : 1.0; }, step_at_zero, nullptr}},
      // 1 + erf cancels for negative x, so the error follows x and not the result.
      {"gelu",
       {[](double x) { return x * normal_cdf(x); }, gated_slope,
        [](double x, double /*y*/) { return std::abs(x); }},
       {[](double x) { return normal_cdf(x) + x * std::exp(-x * x / 2) / std::sqrt(2 * M_PI); },
        unit_slope, [](double /*x*/, double /*y*/) { return 1.0; }}},
      {"gelu by tanh",
       {[](double x) { return x * logistic(doubled_argument(x)); }, gated_slope,
        [](double x, double /*y*/) { return std::abs(x); }},
       {tanh_gelu_derivative, unit_slope, tanh_gelu_derivative_scale}},
      {"silu",
       {[](double x) { return x / (1 + std::exp(-x)); }, gated_slope, relative},
       {[](double x) { return logistic(x) * (1 + x * logistic(-x)); }, unit_slope,
        [](double x, double /*y*/) { return logistic(x) * (1 + std::min(std::abs(x), 40.0)); }}},
      {"sin", sine, cosine},
      {"cos", cosine, {[](double x) { return -std::sin(x); }, unit_slope, wave_scale}},
      {"exp", exponential, exponential},
  };
  return all;
}

/// A number, and how far a correct kernel may be from it.
struct Uncertain {
  double value;
  double error = 0;

  /// As the kernel holds it between two steps, where it may have overflowed.
  Uncertain stored(const FloatLimits& limits) const {
    if (error == kUnconstrained || !std::isfinite(value) ||
        std::abs(value) + error <= limits.largest)
      return *this;
    return {value * HUGE_VAL, std::abs(value) - error > limits.largest ? 0 : kUnconstrained};
  }
};

Uncertain through(const Curve& curve, const Uncertain& x, const Precision& precision) {
  const FloatLimits& limits = precision.limits;
  const double y = curve.value(x.value);
  if (x.error == kUnconstrained) return {y, kUnconstrained};
  if (!std::isfinite(x.value)) return {y, 0};
  double error = x.error > 0 ? curve.spread(x.value, y, x.error) : 0;
  if (curve.scale != nullptr) {
    // A factor below the smallest normal number may be flushed to zero.
    error += precision.roundoffs * limits.roundoff * curve.scale(x.value, y) +
             limits.smallest_normal * (1 + std::min(std::abs(x.value), 1e3));
  }
  return {y, error};
}

Uncertain times_slope(const Uncertain& gradient, const Uncertain& slope, bool is_gate,
                      const FloatLimits& limits) {
  // ReLU's gradient is selected, not multiplied: a closed gate stops even a NaN.
  if (is_gate && slope.error == 0) return slope.value == 0 ? Uncertain{0} : gradient;
  const double product = gradient.value * slope.value;
  const bool vanishing =
      std::isinf(gradient.value)
          ? std::abs(slope.value) <= slope.error
          : std::isinf(slope.value) && std::abs(gradient.value) <= gradient.error;
  if (gradient.error == kUnconstrained || slope.error == kUnconstrained || vanishing)
    return {product, kUnconstrained};
  if (!std::isfinite(product)) return {product, 0};
  return {product, std::abs(gradient.value) * slope.error +
                       gradient.error * (std::abs(slope.value) + slope.error) +
                       limits.roundoff * std::abs(product) + limits.smallest_normal};
}

/// Carries the error of each stage through those after it, and for a gradient back again.
Expected carry_errors(const Names& names, const OracleCall& call, bool gradient,
                      const Precision& precision) {
  std::vector<const Pointwise*> stages;
  for (const std::string& name : names) stages.push_back(&get_named(functions(), name, "function"));
  const auto x = array_of(call["x"]);
  Array values(x.rows(), x.cols());
  Array errors(x.rows(), x.cols());
  std::vector<Uncertain> arguments(stages.size());
  for (Eigen::Index i = 0; i < x.size(); ++i) {
    Uncertain result{x(i)};
    for (size_t stage = 0; stage < stages.size(); ++stage) {
      arguments[stage] = result.stored(call.limits);
      result = through(stages[stage]->function, arguments[stage], precision);
    }
    if (gradient) result = {array_of(call["grad_y"])(i)};
    for (size_t stage = stages.size(); gradient && stage-- > 0;) {
      const Curve& derivative = stages[stage]->derivative;
      const Uncertain slope = through(derivative, arguments[stage], precision).stored(call.limits);
      result = times_slope(result.stored(call.limits), slope, derivative.scale == nullptr,
                           precision.limits);
    }
    values(i) = result.value;
    errors(i) = result.error;
  }
  return expected(values, errors);
}

std::vector<Expected> evaluate(const Names& names, const OracleCall& call, bool gradient) {
  Expected y = carry_errors(names, call, gradient, {call.limits, kRoundoffs});
  if (!call.step) return {y};
  // GELU and SiLU are written in three or four steps, and their derivatives in twice as many.
  const Precision stepwise{{call.step.relative, call.step.least, call.limits.largest},
                           gradient ? 2.5 : 1.5};
  y.steps = carry_errors(names, call, gradient, stepwise).bound;
  return {y};
}

Variant with_rows(std::string name, Dims (*row)(int64_t dim)) {
  return {std::move(name), [row](const Sizes& sizes) {
            return std::vector<InputPlan>{{"x", true, row(sizes.dim)}};
          }};
}

Reference of_function(const std::string& function) {
  const auto oracle = [function](bool gradient) {
    return [=](const OracleCall& call) { return evaluate({function}, call, gradient); };
  };
  return {function,
          Independent::rows,
          oracle(false),
          {rows_only(), with_rows("flat items", [](int64_t /*dim*/) { return Dims{}; }),
           with_rows("items of three dims",
                     [](int64_t dim) {
                       return Dims{2, dim};
                     }),
           two_ragged_dims()},
          oracle(true)};
}

}  // namespace

Reference relu() { return of_function("relu"); }
Reference silu() { return of_function("silu"); }
Reference sin() { return of_function("sin"); }
Reference cos() { return of_function("cos"); }
Reference exp() { return of_function("exp"); }

Reference gelu() {
  const auto oracle = [](bool gradient) {
    return [=](const OracleCall& call) {
      const bool by_tanh = call.problem.param<std::string>("approximate") == "tanh";
      return evaluate({by_tanh ? "gelu by tanh" : "gelu"}, call, gradient);
    };
  };
  Reference reference = of_function("gelu");
  reference.forward = oracle(false);
  reference.backward = oracle(true);
  reference.variants.push_back(rows_only("the tanh form", {{"approximate", std::string("tanh")}}));
  return reference;
}

Reference chain() {
  const auto oracle = [](bool gradient) {
    return [=](const OracleCall& call) {
      return evaluate(call.problem.param<Names>("fns"), call, gradient);
    };
  };
  return {
      "chain",
      Independent::rows,
      oracle(false),
      {rows_only(), rows_only("one function", {{"fns", Names{"gelu"}}}),
       rows_only("order matters", {{"fns", Names{"exp", "sin"}}}),
       rows_only("every function", {{"fns", Names{"silu", "gelu", "sin", "exp", "cos", "relu"}}})},
      oracle(true)};
}

}  // namespace jagbench::references

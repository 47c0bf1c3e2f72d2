#include "impl/core/named.h"
#include "suites/reference/arrays.h"

namespace jagbench::references {
namespace {

using Names = std::vector<std::string>;

/// The scalar functions come from the C library, which is right at every argument. Eigen's vector
/// exp is not: it stops short of 0 and of inf.
struct Pointwise {
  std::string name;
  double (*value)(double x);
  /// The most that the function can move when its argument is off by `error`.
  double (*spread)(double y, double error);
  /// The size that its own rounding errors are in proportion to; 0 if it is exact.
  double (*scale)(double x, double y);
};

constexpr double kRoundoffs = 8;

double unit_slope(double /*y*/, double error) { return error; }
/// The slopes of GELU and SiLU peak just under 1.13.
double gated_slope(double /*y*/, double error) { return 1.13 * error; }
/// Reducing the angle costs an absolute error, which shows next to the zeros.
double wave_scale(double x, double y) { return std::abs(y) + std::min(std::abs(x), 1.0) / 8; }

const std::vector<Pointwise>& functions() {
  static const std::vector<Pointwise> all{
      {"relu", [](double x) { return x < 0 ? 0 : x; }, unit_slope,
       [](double /*x*/, double /*y*/) { return 0.0; }},
      // 1 + erf cancels for negative x, so the error follows x and not the result.
      {"gelu", [](double x) { return x * std::erfc(-x * M_SQRT1_2) / 2; }, gated_slope,
       [](double x, double /*y*/) { return std::abs(x); }},
      {"silu", [](double x) { return x / (1 + std::exp(-x)); }, gated_slope,
       [](double /*x*/, double y) { return std::abs(y); }},
      {"sin", [](double x) { return std::sin(x); }, unit_slope, wave_scale},
      {"cos", [](double x) { return std::cos(x); }, unit_slope, wave_scale},
      {"exp", [](double x) { return std::exp(x); },
       [](double y, double error) {
         return error < 700 ? y * std::expm1(error) : y > 0 ? HUGE_VAL : 0;
       },
       [](double /*x*/, double y) { return y; }},
  };
  return all;
}

/// Carries the error of each stage through those after it.
Expected apply_in_order(const Names& names, const OracleCall& call) {
  Array y = array_of(call["x"]);
  Array error = Array::Zero(y.rows(), y.cols());
  const FloatLimits& limits = call.limits;
  for (const std::string& name : names) {
    const Pointwise& function = get_named(functions(), name, "function");
    for (Eigen::Index i = 0; i < y.size(); ++i) {
      double x = y(i);
      if (std::isfinite(x) && std::abs(x) + error(i) > limits.largest) {
        // The stage before overflowed the kernel's type, or may have.
        error(i) = std::abs(x) - error(i) > limits.largest ? 0 : kUnconstrained;
        x *= HUGE_VAL;
      }
      y(i) = function.value(x);
      if (error(i) == kUnconstrained) continue;
      if (!std::isfinite(x)) {
        error(i) = 0;
        continue;
      }
      const double scale = function.scale(x, y(i));
      // A factor below the smallest normal number may be flushed to zero.
      const double flushed =
          name == "relu" ? 0 : limits.smallest_normal * (1 + std::min(std::abs(x), 1e3));
      error(i) = (error(i) > 0 ? function.spread(y(i), error(i)) : 0) +
                 kRoundoffs * limits.roundoff * scale + flushed;
    }
  }
  return expected(y, error);
}

Variant with_rows(std::string name, Dims (*row)(int64_t dim)) {
  return {std::move(name), [row](int64_t /*batch*/, int64_t dim) {
            return std::vector<InputPlan>{{"x", true, row(dim)}};
          }};
}

Variant chain_of(std::string name, Names functions) {
  return {std::move(name), rows_only().inputs, {{"fns", std::move(functions)}}};
}

}  // namespace

Reference pointwise(const std::string& function) {
  return {
      function,
      Independent::rows,
      [function](const OracleCall& call) { return std::vector{apply_in_order({function}, call)}; },
      {rows_only(), with_rows("flat items", [](int64_t /*dim*/) { return Dims{}; }),
       with_rows("items of three dims", [](int64_t dim) {
         return Dims{2, dim};
       })}};
}

Reference chain() {
  return {
      "chain",
      Independent::rows,
      [](const OracleCall& call) {
        return std::vector{apply_in_order(std::get<Names>(call.params.at("fns")), call)};
      },
      {rows_only(), chain_of("one function", {"gelu"}), chain_of("order matters", {"exp", "sin"}),
       chain_of("every function", {"silu", "gelu", "sin", "exp", "cos", "relu"})}};
}

}  // namespace jagbench::references

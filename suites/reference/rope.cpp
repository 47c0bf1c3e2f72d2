#include "suites/reference/elements.h"
#include "suites/reference/rotation.h"

namespace jagbench::references {
namespace {

/// A sine or a cosine, its product with an element, and the sum of two products.
constexpr double kRoundoffs = 10;

/// One angle, which all of a row's heads share.
struct Turn {
  Turn(const Frequency& frequency, double position)
      : sine(std::sin(frequency.angle(position))),
        cosine(std::cos(frequency.angle(position))),
        // Reducing an angle costs an absolute error, which shows next to the zeros.
        error(frequency.angle_error(position) +
              kAngleRoundoff * std::min(std::abs(frequency.angle(position)), 1.0)) {}

  /// Sets an element of `y` to the first coordinate of the point (own, other) once it has turned.
  void set(Expected& y, int64_t at, double own, double other, const OracleCall& call) const {
    const auto i = static_cast<size_t>(at);
    y.value.values[i] = own * cosine - other * sine;
    if (std::isinf(own) || std::isinf(other)) {
      // A factor that may come out as 0, or with either sign, decides what an infinity becomes.
      const bool decided = std::min(std::abs(sine), std::abs(cosine)) > error + kAngleRoundoff;
      y.bound.values[i] = decided || std::isnan(own) || std::isnan(other) ? 0 : kUnconstrained;
      return;
    }
    // A wrong angle moves the point along its circle: at first across, and never beyond the far
    // side.
    const double radius = std::hypot(own, other);
    const double across = std::abs(other * cosine + own * sine);
    const double moved = std::min(across * error + radius * error * error / 2, 2 * radius);
    const double terms =
        std::min(std::abs(own * cosine) + std::abs(other * sine) + 2 * radius * error, 2 * radius);
    y.bound.values[i] = unless_overflowing(
        moved + kRoundoffs * kAngleRoundoff * terms + 2 * call.limits.smallest_normal, terms,
        call.limits);
    // The sine and the cosine are rounded to the dtype, and then each product is.
    if (call.step) y.steps.values[i] = 2 * call.step.of(terms) + 2 * call.step.least * radius;
  }

  double sine;
  double cosine;
  double error;
};

/// `direction` is 1, or -1 to turn back.
Expected turned(const Matrix& x, double direction, const OracleCall& call) {
  const int64_t half = call.problem.input("x").shape[1] / 2;
  const double first =
      static_cast<double>(call.first_row) + (call.has("start") ? call["start"].values.front() : 0);
  Expected y{zeros(x.rows, x.columns), zeros(x.rows, x.columns)};
  if (call.step) y.steps = y.value;
  std::vector<Frequency> frequencies;
  frequencies.reserve(static_cast<size_t>(half));
  for (int64_t pair = 0; pair < half; ++pair)
    frequencies.emplace_back(call.problem.param<double>("theta"), pair, half);
  for (int64_t row = 0; row < x.rows; ++row) {
    for (int64_t pair = 0; pair < half; ++pair) {
      const Turn turn(frequencies[static_cast<size_t>(pair)],
                      direction * (first + static_cast<double>(row)));
      for (int64_t column = pair; column < x.columns; column += 2 * half) {
        const double low = row_at(x, row)[column];
        const double high = row_at(x, row)[column + half];
        turn.set(y, row * x.columns + column, low, high, call);
        turn.set(y, row * x.columns + column + half, high, -low, call);
      }
    }
  }
  return y;
}

std::vector<Expected> oracle(const OracleCall& call) { return {turned(call["x"], 1, call)}; }

std::vector<Expected> backward(const OracleCall& call) {
  return {turned(call["grad_y"], -1, call)};
}

std::vector<InputPlan> inputs(const Sizes& sizes) {
  const HeadSizes row("rope", sizes);
  return {{"x", true, {row.heads, row.size}}};
}

/// The items take their starts from `starts`, in turn. With none, the input is left out.
Variant starting_at(std::vector<int64_t> starts) {
  const auto make = [starts = std::move(starts)](const Sizes& sizes) {
    std::vector<InputPlan> plans = inputs(sizes);
    if (starts.empty()) return plans;
    std::vector<int64_t> each(static_cast<size_t>(sizes.lengths.size()));
    for (size_t item = 0; item < each.size(); ++item) each[item] = starts[item % starts.size()];
    plans.push_back(
        {.name = "start", .ragged = false, .shape = {sizes.lengths.size()}, .indices = each});
    return plans;
  };
  return {"", make, {}, {.axes = {heads_axis()}, .dim_step = 2}};
}

}  // namespace

Reference rope() {
  // These cross what 16, 24 and 32 bits hold, and the end of a table of 131,072 angles.
  const Variant far =
      starting_at({131'070, (int64_t{1} << 31) - 2, 65'535, (1 << 24) - 1, 1'000'003});
  return {"rope",
          Independent::rows,
          oracle,
          {starting_at({}),
           with_sizes(starting_at({7, 0, -2, 300, 1}), "three heads, near starts", {{"heads", 3}}),
           without_real_sizes(with_sizes(far, "two heads, far starts, a large theta",
                                         {{"heads", 2}}, {{"theta", 5e5}}))},
          backward};
}

}  // namespace jagbench::references

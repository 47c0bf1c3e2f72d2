// Each is a plain implementation in float64 with a switch for its bug. Where the bug is one of
// precision, the steps that it concerns are rounded as they would be.
#include <bit>
#include <cmath>
#include <numeric>

#include "suites/tests/faulty/bugs.h"

namespace jagbench::faulty {
namespace {

using Numbers = std::vector<double>;

/// One row or column of an item.
struct Line {
  const Call& call;
  bool bug;
  Numbers x;
  Numbers grad_y;

  double size() const { return static_cast<double>(x.size()); }
  double sum() const { return std::accumulate(x.begin(), x.end(), 0.0); }
  double peak(double start = -HUGE_VAL) const {
    for (const double value : x) start = value > start || std::isnan(value) ? value : start;
    return start;
  }
  double squares_about(double centre) const {
    double total = 0;
    for (const double value : x) total += (value - centre) * (value - centre);
    return total;
  }
  template <class Map>
  Numbers map(const Map& function) const {
    Numbers y;
    for (size_t i = 0; i < x.size(); ++i) y.push_back(function(i));
    return y;
  }
};

Tensor item_of(const Value& value, int64_t item) {
  return value.is_ragged() ? value.tensor(item) : value.dense().narrow(0, item, 1);
}

/// `compute` gives each column of the output from that column of the inputs.
Bug by_columns(const char* name, const char* op, Pass pass, Numbers (*compute)(const Line&)) {
  return {name, op, pass, [=](bool bug) {
            return recomputed(name, [=](const Call& call, int64_t item) {
              const Values inputs = call.inner.inputs();
              const Tensor x = inputs.front().tensor(item);
              const Tensor y = Tensor::empty(item_of(call.output(), item).shape(), DType::f64);
              for (int64_t column = 0; column < x.shape()[1]; ++column) {
                y.select(1, column).assign(
                    compute({call, bug, x.select(1, column).to_doubles(),
                             item_of(inputs.back(), item).select(1, column).to_doubles()}));
              }
              return y.to_doubles();
            });
          }};
}

Bug by_elements(const char* name, const char* op, Pass pass,
                double (*compute)(bool bug, double x, double grad_y)) {
  return {name, op, pass, [=](bool bug) {
            return recomputed(name, [=](const Call& call, int64_t item) {
              const Values inputs = call.inner.inputs();
              const Line line{call, bug, inputs.front().tensor(item).to_doubles(),
                              inputs.back().tensor(item).to_doubles()};
              return line.map([&](size_t i) { return compute(bug, line.x[i], line.grad_y[i]); });
            });
          }};
}

/// A layer norm whose divisor is `deviation(row, eps)`.
Bug in_layer_norm(const char* name, double (*deviation)(const Line&, double eps)) {
  return {name, "layer_norm", Pass::forward, [=](bool bug) {
            return recomputed(name, [=](const Call& call, int64_t item) {
              const Values inputs = call.inner.inputs();
              const Tensor x = inputs[0].tensor(item);
              const Numbers weight = inputs[1].dense().to_doubles();
              const Numbers bias =
                  inputs.size() > 2 ? inputs[2].dense().to_doubles() : Numbers(weight.size());
              Numbers y;
              for (int64_t r = 0; r < x.shape()[0]; ++r) {
                const Line row{call, bug, x.select(0, r).to_doubles(), {}};
                const double mean = row.sum() / row.size();
                const double divisor = deviation(row, call.problem.param<double>("eps"));
                for (size_t i = 0; i < row.x.size(); ++i)
                  y.push_back((row.x[i] - mean) / divisor * weight[i] + bias[i]);
              }
              return y;
            });
          }};
}

double variance(const Line& line) {
  return line.squares_about(line.sum() / line.size()) / line.size();
}

Numbers softmax(const Line& line, double shift, DType steps = DType::f64) {
  Numbers y = line.map([&](size_t i) { return round_to(steps, std::exp(line.x[i] - shift)); });
  const double total = std::accumulate(y.begin(), y.end(), 0.0);
  for (double& value : y) value /= total;
  return y;
}

DType own_type_if_bug(const Line& line) {
  return line.bug ? line.call.problem.dtype() : DType::f64;
}

/// With the bug, the running total of a 16-bit dtype is rounded to it after each term.
double running_total(const Line& line, const Numbers& terms) {
  const DType steps = size_of(line.call.problem.dtype()) == 2 ? own_type_if_bug(line) : DType::f64;
  double total = 0;
  for (const double value : terms) total = round_to(steps, total + value);
  return total;
}

Numbers sum_in_own_type(const Line& line) { return {running_total(line, line.x)}; }

Numbers mean_in_own_type(const Line& line) { return {running_total(line, line.x) / line.size()}; }

Numbers softmax_summed_in_own_type(const Line& line) {
  const double peak = line.peak();
  const Numbers weights = line.map([&](size_t i) { return std::exp(line.x[i] - peak); });
  const double total = running_total(line, weights);
  return line.map([&](size_t i) { return weights[i] / total; });
}

/// A linear layer whose products are `dot(a row of x, a row of the weight)`.
Bug in_linear(const char* name, DType dtype, double (*dot)(const Line&, const Numbers&)) {
  const auto make = [=](bool bug) {
    return recomputed(name, [=](const Call& call, int64_t item) {
      const Values inputs = call.inner.inputs();
      const Tensor x = inputs[0].tensor(item);
      const Tensor weight = inputs[1].dense();
      const Numbers bias = inputs.size() > 2 ? inputs[2].dense().to_doubles()
                                             : Numbers(static_cast<size_t>(weight.shape()[0]));
      Numbers y;
      for (int64_t r = 0; r < x.shape()[0]; ++r) {
        const Line row{call, bug, x.select(0, r).to_doubles(), {}};
        for (int64_t c = 0; c < weight.shape()[0]; ++c)
          y.push_back(dot(row, weight.select(0, c).to_doubles()) + bias[static_cast<size_t>(c)]);
      }
      return y;
    });
  };
  return {name, "linear", Pass::forward, make, dtype};
}

double dot_in_own_type(const Line& row, const Numbers& weights) {
  return running_total(row, row.map([&](size_t i) { return row.x[i] * weights[i]; }));
}

/// TF32 keeps the 10 bits of mantissa that f16 has, with the range of f32.
double dot_in_tf32(const Line& row, const Numbers& weights) {
  const auto factor = [&](double value) {
    int exponent = 0;
    const double mantissa = std::frexp(value, &exponent);
    return std::ldexp(round_to(row.bug ? DType::f16 : DType::f64, mantissa), exponent);
  };
  const Numbers terms = row.map([&](size_t i) { return factor(row.x[i]) * factor(weights[i]); });
  return std::accumulate(terms.begin(), terms.end(), 0.0);
}

Bug only_in(DType dtype, Bug bug) {
  bug.dtype = dtype;
  return bug;
}

Bug graded_ordinary(Bug bug) {
  bug.least = Accuracy::tight;
  return bug;
}

Numbers mean_of_a_rounded_sum(const Line& line) {
  // Only the range is lost: the sum overflows f16 although the mean would not.
  const double total = line.sum();
  return {(std::isinf(round_to(own_type_if_bug(line), total)) ? total * HUGE_VAL : total) /
          line.size()};
}

Numbers variance_in_one_pass(const Line& line) {
  if (!line.bug) return {variance(line)};
  const DType steps = accumulator_of(line.call.problem.dtype());
  const double mean = round_to(steps, line.sum() / line.size());
  return {round_to(steps, line.squares_about(0) / line.size()) - round_to(steps, mean * mean)};
}

Numbers cumsum_restarting(const Line& line) {
  double total = 0;
  return line.map(
      [&](size_t i) { return total = (line.bug && i % 256 == 0 ? 0 : total) + line.x[i]; });
}

Numbers max_gradient(const Line& line) {
  const double peak = line.peak();
  const auto ties = static_cast<double>(std::ranges::count(line.x, peak));
  return line.map([&](size_t i) {
    return (line.x[i] == peak ? 1 : 0) * (line.grad_y[0] / (line.bug ? std::min(ties, 1.0) : ties));
  });
}

Numbers softmax_gradient(const Line& line) {
  const Numbers y = softmax(line, line.peak());
  const double dot = std::inner_product(y.begin(), y.end(), line.grad_y.begin(), 0.0);
  return line.map(
      [&](size_t i) { return y[i] * (line.grad_y[i] - (line.bug ? y[i] * line.grad_y[i] : dot)); });
}

double truncated_to_bf16(double x) {
  return std::bit_cast<float>(std::bit_cast<uint32_t>(static_cast<float>(x)) & 0xffff0000U);
}

}  // namespace

std::vector<Bug> arithmetic_bugs() {
  constexpr Pass kForward = Pass::forward;
  constexpr Pass kBackward = Pass::backward;
  return {
      by_columns("mean-over-padded-length", "mean", kForward,
                 [](const Line& line) {
                   return Numbers{line.sum() / (line.bug ? static_cast<double>(
                                                               line.call.problem.lengths.longest())
                                                         : line.size())};
                 }),
      by_columns("empty-mean-is-zero", "mean", kForward,
                 [](const Line& line) {
                   return Numbers{line.sum() / std::max(line.size(), line.bug ? 1.0 : 0.0)};
                 }),
      by_columns("mean-overflows-f16", "mean", kForward, mean_of_a_rounded_sum),
      by_columns("sum-in-16-bits", "sum", kForward, sum_in_own_type),
      only_in(DType::bf16, by_columns("mean-in-16-bits", "mean", kForward, mean_in_own_type)),
      only_in(DType::f16, by_columns("softmax-sum-in-16-bits", "softmax", kForward,
                                     softmax_summed_in_own_type)),
      in_linear("linear-sum-in-16-bits", DType::f16, dot_in_own_type),
      in_linear("linear-in-tf32", DType::f32, dot_in_tf32),
      by_columns("f64-summed-in-f32", "sum", kForward,
                 [](const Line& line) {
                   return Numbers{round_to(line.bug ? DType::f32 : DType::f64, line.sum())};
                 }),
      by_columns("max-starts-at-zero", "max", kForward,
                 [](const Line& line) {
                   return Numbers{line.x.empty() || !line.bug ? line.peak() : line.peak(0)};
                 }),
      by_columns("max-starts-at-lowest", "max", kForward,
                 [](const Line& line) {
                   return Numbers{line.x.empty() || !line.bug
                                      ? line.peak()
                                      : line.peak(-limits_of(line.call.problem.dtype()).largest)};
                 }),
      by_columns("max-drops-nan", "max", kForward,
                 [](const Line& line) {
                   return Numbers{
                       line.bug ? std::accumulate(line.x.begin(), line.x.end(), -HUGE_VAL, ::fmax)
                                : line.peak()};
                 }),
      by_columns("variance-in-one-pass", "var", kForward, variance_in_one_pass),
      by_columns("cumsum-loses-its-carry", "cumsum", kForward, cumsum_restarting),
      by_columns("softmax-without-a-shift", "softmax", kForward,
                 [](const Line& line) {
                   return line.bug ? softmax(line, 0, accumulator_of(line.call.problem.dtype()))
                                   : softmax(line, line.peak());
                 }),
      graded_ordinary(by_columns(
          "softmax-rounds-twice", "softmax", kForward,
          [](const Line& line) { return softmax(line, line.peak(), own_type_if_bug(line)); })),
      by_columns("long-softmax-is-zero", "softmax", kForward,
                 [](const Line& line) {
                   return line.bug && line.size() > 4096 ? Numbers(line.x.size())
                                                         : softmax(line, line.peak());
                 }),
      by_columns("ties-each-get-the-gradient", "max", kBackward, max_gradient),
      by_columns("softmax-gradient-is-diagonal", "softmax", kBackward, softmax_gradient),
      in_layer_norm("eps-outside-the-root",
                    [](const Line& row, double eps) {
                      return row.bug ? std::sqrt(variance(row)) + eps
                                     : std::sqrt(variance(row) + eps);
                    }),
      in_layer_norm("unbiased-variance",
                    [](const Line& row, double eps) {
                      return std::sqrt(variance(row) * (row.bug && row.size() > 1
                                                            ? row.size() / (row.size() - 1)
                                                            : 1) +
                                       eps);
                    }),
      by_elements("relu-drops-nan", "relu", kForward,
                  [](bool bug, double x, double) { return (bug ? !(x > 0) : x < 0) ? 0 : x; }),
      by_elements(
          "relu-gradient-one-at-zero", "relu", kBackward,
          [](bool bug, double x, double grad_y) { return (bug ? x < 0 : x <= 0) ? 0 : grad_y; }),
      by_elements("gelu-by-tanh", "gelu", kForward,
                  [](bool bug, double x, double) {
                    return x *
                           (bug ? 1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))
                                : std::erfc(-x * M_SQRT1_2)) /
                           2;
                  }),
      by_elements("exp-saturates", "exp", kForward,
                  [](bool bug, double x, double) {
                    return std::exp(bug && std::isfinite(x) ? std::min(x, 88.0) : x);
                  }),
      by_elements("sin-of-large-angles", "sin", kForward,
                  [](bool bug, double x, double) {
                    return std::sin(bug && std::abs(x) > 39000
                                        ? std::fmod(x, static_cast<float>(2 * M_PI))
                                        : x);
                  }),
      by_elements("cast-truncates", "cast", kForward,
                  [](bool bug, double x, double) { return bug ? truncated_to_bf16(x) : x; }),
  };
}

}  // namespace jagbench::faulty

// Plain attention, encoder layers and LSTMs, each with switches for its bugs. They round every
// stage to the problem's dtype, as the ops allow, so their twins show that the bounds leave room
// for that.
#include <cmath>
#include <numeric>
#include <utility>

#include "impl/core/named.h"
#include "suites/tests/faulty/bugs.h"

namespace jagbench::faulty {
namespace {

using Numbers = std::vector<double>;

/// One item of a call, and the bug that is switched on, if any.
struct Item {
  const Call& call;
  int64_t number;
  std::string_view bug;
  Values inputs = call.inner.inputs();

  /// Empty if it was left out.
  Numbers operator[](const std::string& name) const {
    const Value* value = find_named(inputs, name);
    return value != nullptr ? value->tensor(value->is_ragged() ? number : 0).to_doubles()
                            : Numbers();
  }
  int64_t rows() const { return call.problem.lengths[number]; }
  double rounded(double value) const { return round_to(call.problem.dtype(), value); }
};

struct HeadShape {
  int64_t heads, groups, size, keys;
  bool causal;
  double scale;
};

/// A softmax over blocks of keys, with a running maximum.
void attend_one(const Item& item, const double* q, const double* k, const double* v, int64_t seen,
                const HeadShape& shape, double* y) {
  constexpr int64_t kBlock = 32;
  const int64_t step = shape.groups * shape.size;
  double peak = item.bug == "attention-floor-of-1e30" ? -1e30 : -1e300;
  double total = 0;
  const int64_t scored = item.bug == "causal-mask-of-1e9" && seen > 0 ? shape.keys : seen;
  for (int64_t first = 0; first < scored; first += kBlock) {
    Numbers scores;
    double next_peak = peak;
    for (int64_t key = first; key < std::min(first + kBlock, scored); ++key) {
      scores.push_back(shape.scale * std::inner_product(q, q + shape.size, k + key * step, 0.0));
      if (key >= seen) scores.back() = -1e9;
      next_peak = std::max(next_peak, scores.back());
    }
    const double decay = std::exp(std::exchange(peak, next_peak) - next_peak);
    total *= decay;
    for (int64_t i = 0; item.bug != "attention-forgets-to-rescale" && i < shape.size; ++i)
      y[i] *= decay;
    for (int64_t key = 0; key < std::ssize(scores); ++key) {
      const double weight = std::exp(scores[key] - peak);
      const double kept = item.bug == "attention-in-half-precision" ? round_to(DType::f16, weight)
                                                                    : item.rounded(weight);
      total += weight;
      for (int64_t i = 0; i < shape.size; ++i) y[i] += kept * v[(first + key) * step + i];
    }
  }
  for (int64_t i = 0; (seen > 0 || item.bug == "no-key-gives-nan") && i < shape.size; ++i)
    y[i] /= total;
}

Numbers attend(const Item& item, const Numbers& q, const Numbers& k, const Numbers& v,
               const HeadShape& shape) {
  Numbers y(q.size());
  const int64_t lead = item.bug == "causal-start-aligned" ? 1 : 1 + shape.keys - item.rows();
  for (int64_t row = 0; row < item.rows(); ++row) {
    const int64_t seen = shape.causal ? std::clamp<int64_t>(row + lead, 0, shape.keys) : shape.keys;
    for (int64_t head = 0; head < shape.heads; ++head) {
      const int64_t group = item.bug == "groups-interleaved" ? head % shape.groups
                                                             : head / (shape.heads / shape.groups);
      const int64_t at = (row * shape.heads + head) * shape.size;
      const int64_t shared = seen > 0 ? group * shape.size : 0;
      attend_one(item, q.data() + at, k.data() + shared, v.data() + shared, seen, shape,
                 y.data() + at);
    }
  }
  return y;
}

Numbers attention(const Item& item) {
  const Problem& problem = item.call.problem;
  const Dims& q = problem.input("q").shape;
  const auto* scale = std::get_if<double>(&problem.params.at("scale"));
  return attend(item, item["q"], item["k"], item["v"],
                {q[0], problem.input("k").shape[0], q[1], problem.extent(item.number).width,
                 problem.param<bool>("causal"), scale != nullptr ? *scale : 1 / std::sqrt(q[1])});
}

/// Rows [first, first + count) of `weight` and `bias`, applied to `rows` rows.
Numbers project(const Item& item, const Numbers& x, int64_t rows, const Numbers& weight,
                const Numbers& bias, int64_t first, int64_t count) {
  const int64_t depth = rows > 0 ? std::ssize(x) / rows : 0;
  Numbers y;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t n = first; n < first + count; ++n) {
      y.push_back(
          item.rounded(std::inner_product(x.data() + row * depth, x.data() + (row + 1) * depth,
                                          weight.data() + n * depth, bias.empty() ? 0 : bias[n])));
    }
  }
  return y;
}

Numbers add_and_norm(const Item& item, Numbers x, const Numbers& branch, const std::string& name) {
  const Numbers weight = item[name + "_weight"];
  const Numbers bias = item[name + "_bias"];
  const auto width = static_cast<double>(weight.size());
  for (size_t i = 0; i < x.size(); ++i) x[i] = item.rounded(x[i] + branch[i]);
  for (double* row = x.data(); row < x.data() + x.size(); row += weight.size()) {
    const double mean = std::accumulate(row, row + weight.size(), 0.0) / width;
    double variance = item.call.problem.param<double>("eps");
    for (size_t i = 0; i < weight.size(); ++i)
      variance += (row[i] - mean) * (row[i] - mean) / width;
    for (size_t i = 0; i < weight.size(); ++i)
      row[i] = item.rounded((row[i] - mean) / std::sqrt(variance) * weight[i] +
                            (bias.empty() ? 0 : bias[i]));
  }
  return x;
}

Numbers encoder_layer(const Item& item) {
  const Problem& problem = item.call.problem;
  const Dims ff1 = problem.input("ff1_weight").shape;
  const int64_t width = ff1[1];
  const auto layer = [&](const Numbers& x, const std::string& name, int64_t first, int64_t count) {
    return project(item, x, item.rows(), item[name + "_weight"], item[name + "_bias"], first,
                   count);
  };
  const Numbers x = item["x"];
  const auto heads = static_cast<int64_t>(problem.param<double>("heads"));
  const double scale = 1 / std::sqrt(item.bug == "encoder-scales-by-width" ? width : width / heads);
  Numbers attended = attend(item, layer(x, "in", 0, width), layer(x, "in", width, width),
                            layer(x, "in", 2 * width, width),
                            {heads, heads, width / heads, item.rows(), false, scale});
  for (double& value : attended) value = item.rounded(value);
  const Numbers middle = add_and_norm(item, x, layer(attended, "out", 0, width), "norm1");
  Numbers hidden = layer(middle, "ff1", 0, ff1[0]);
  for (double& v : hidden) {
    const double gate = item.bug == "encoder-tanh-gelu"
                            ? std::tanh(std::sqrt(M_2_PI) * (v + 0.044715 * v * v * v))
                            : std::erf(v * M_SQRT1_2);
    v = item.rounded(v * (1 + gate) / 2);
  }
  return add_and_norm(item, middle, layer(hidden, "ff2", 0, width), "norm2");
}

Numbers lstm(const Item& item) {
  const int64_t units = item.call.problem.input("w_hh").shape[1];
  const Numbers inputs =
      project(item, item["x"], item.rows(), item["w_ih"], item["bias"], 0, 4 * units);
  const Numbers w_hh = item["w_hh"];
  const auto sigmoid = [&](double x) { return item.rounded(1 / (1 + std::exp(-x))); };
  Numbers h(units);
  Numbers c(units);
  Numbers y;
  for (int64_t step = 0; step < item.rows(); ++step) {
    if (item.bug == "lstm-drops-cell-between-chunks" && step % 64 == 0) c.assign(units, 0);
    const Numbers recurrent = project(item, h, 1, w_hh, {}, 0, 4 * units);
    for (int64_t unit = 0; unit < units; ++unit) {
      const auto gate = [&](int64_t which) {
        return item.rounded(inputs[(4 * step + which) * units + unit] +
                            recurrent[which * units + unit]);
      };
      c[unit] = item.rounded(item.rounded(sigmoid(gate(1)) * c[unit]) +
                             item.rounded(sigmoid(gate(0)) * item.rounded(std::tanh(gate(2)))));
      h[unit] = item.rounded(sigmoid(gate(3)) * item.rounded(std::tanh(c[unit])));
    }
    y.insert(y.end(), h.begin(), h.end());
  }
  return y;
}

Bug switched(const char* name, const char* op, Numbers (*compute)(const Item&)) {
  return {name, op, Pass::forward, [=](bool present) {
            return recomputed(name, [=](const Call& call, int64_t item) {
              return compute({call, item, present ? name : ""});
            });
          }};
}

}  // namespace

std::vector<Bug> model_bugs() {
  return {switched("attention-forgets-to-rescale", "attention", attention),
          switched("attention-in-half-precision", "attention", attention),
          switched("no-key-gives-nan", "attention", attention),
          switched("causal-start-aligned", "attention", attention),
          switched("attention-floor-of-1e30", "attention", attention),
          switched("causal-mask-of-1e9", "attention", attention),
          switched("groups-interleaved", "attention", attention),
          switched("encoder-scales-by-width", "encoder_layer", encoder_layer),
          switched("encoder-tanh-gelu", "encoder_layer", encoder_layer),
          switched("lstm-drops-cell-between-chunks", "lstm", lstm)};
}

}  // namespace jagbench::faulty

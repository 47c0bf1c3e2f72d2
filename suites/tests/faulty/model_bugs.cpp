// Bugs of plain attention, encoder layers and LSTMs.
#include <cmath>
#include <numeric>

#include "suites/tests/faulty/plain_model.h"

namespace jagbench::faulty {
namespace {

using namespace plain;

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
  Numbers attended =
      attend(item, layer(x, "in", 0, width), layer(x, "in", width, width),
             layer(x, "in", 2 * width, width),
             {heads, heads, width / heads, width / heads, item.rows(), item.rows(), false, scale});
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

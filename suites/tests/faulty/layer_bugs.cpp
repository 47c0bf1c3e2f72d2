// Plain norms, rotations, convolutions, activations and losses, each with switches for its bugs.
#include <cmath>
#include <numeric>

#include "impl/core/named.h"
#include "suites/tests/faulty/bugs.h"

namespace jagbench::faulty {
namespace {

using Numbers = std::vector<double>;

/// One item of a call, and the bug that is switched on, if any.
struct LayerCall {
  const Problem& problem;
  Values inputs;
  int64_t item;
  std::string_view bug;
  /// Whether it is written as a chain of a framework's calls, each of which rounds to the dtype.
  bool stepwise = bug.ends_with("-rounds-every-step");

  /// Empty if it was left out, or if there is no such item.
  Numbers of(const std::string& name, int64_t number) const {
    const Value* value = find_named(inputs, name);
    if (value == nullptr || number < 0 || number >= problem.batch()) return {};
    return value->tensor(value->is_ragged() ? number : 0).to_doubles();
  }
  Numbers operator[](const std::string& name) const { return of(name, item); }
  int64_t rows() const { return problem.lengths[item]; }
  bool is_backward() const { return problem.pass == Pass::backward; }
  double step(double value) const { return stepwise ? round_to(problem.dtype(), value) : value; }
};

double rms_reciprocal(const LayerCall& call, const double* x, int64_t width) {
  const DType total_type = call.bug == "rms-summed-in-own-type" ? call.problem.dtype() : DType::f64;
  double total = 0;
  for (int64_t i = 0; i < width; ++i) total = round_to(total_type, total + call.step(x[i] * x[i]));
  const double mean = call.step(total / (call.bug == "rms-unbiased" ? width - 1 : width));
  const double eps = call.bug == "rms-eps-fixed" ? 1e-6 : call.problem.param<double>("eps");
  if (call.bug == "rms-eps-outside-the-root") return 1 / (std::sqrt(mean) + eps);
  return call.step(1 / std::sqrt(call.step(mean + eps)));
}

Numbers plain_rms_norm(const LayerCall& call) {
  const Numbers weight = call["weight"];
  const int64_t width = std::ssize(weight);
  Numbers y = call["x"];
  for (double* row = y.data(); row < y.data() + y.size(); row += width) {
    const double mean = std::accumulate(row, row + width, 0.0) / width;
    for (int64_t i = 0; call.bug == "rms-subtracts-the-mean" && i < width; ++i) row[i] -= mean;
    const double scale = rms_reciprocal(call, row, width);
    for (int64_t i = 0; i < width; ++i)
      row[i] =
          call.step(row[i] * scale) * (weight[i] + (call.bug == "rms-weight-plus-one" ? 1 : 0));
  }
  return y;
}

Numbers plain_rms_gradient(const LayerCall& call) {
  const Numbers weight = call["weight"];
  const int64_t width = std::ssize(weight);
  const Numbers x = call["x"];
  Numbers h = call["grad_y"];
  for (int64_t at = 0; at < std::ssize(h); at += width) {
    const double scale = rms_reciprocal(call, &x[at], width);
    double level = 0;
    double slope = 0;
    for (int64_t i = 0; i < width; ++i) {
      h[at + i] = call.step(h[at + i] * weight[i]);
      level += h[at + i] / width;
      slope += call.step(h[at + i] * call.step(x[at + i] * scale)) / width;
    }
    if (call.bug != "rms-gradient-subtracts-the-mean") level = 0;
    if (call.bug == "rms-gradient-holds-the-root-fixed") slope = 0;
    for (int64_t i = at; i < at + width; ++i)
      h[i] =
          call.step(h[i] - level - call.step(call.step(x[i] * scale) * call.step(slope))) * scale;
  }
  return h;
}

int64_t rope_position(const LayerCall& call, int64_t row) {
  const Numbers starts = call["start"];
  int64_t position = call.bug == "rope-restarts-in-each-block" ? row % 128 : row;
  if (!starts.empty() && call.bug != "rope-ignores-start")
    position += static_cast<int64_t>(starts[call.bug == "rope-takes-first-start" ? 0 : call.item]);
  for (int64_t item = 0; call.bug == "rope-runs-across-items" && item < call.item; ++item)
    position += call.problem.lengths[item];
  if (call.bug == "rope-past-its-table") return std::min<int64_t>(position, 131'071);
  return call.bug == "rope-positions-in-32-bits" ? static_cast<int32_t>(position) : position;
}

/// In f32 at each step, in the order that Llama has them.
float rope_angle(const LayerCall& call, int64_t position, int64_t pair) {
  const Dims& shape = call.problem.input("x").shape;
  const auto theta = static_cast<float>(
      call.bug == "rope-theta-fixed" ? 10000 : call.problem.param<double>("theta"));
  const auto size =
      static_cast<float>(call.bug == "rope-frequencies-of-whole-row" ? shape.product() : shape[1]);
  float frequency = 1 / std::pow(theta, static_cast<float>(2 * pair) / size);
  // This is what casting a whole model to 16 bits does to a buffer of frequencies.
  if (call.bug == "rope-frequencies-in-own-type")
    frequency = static_cast<float>(round_to(call.problem.dtype(), frequency));
  return static_cast<float>(position) * frequency;
}

Numbers plain_rope(const LayerCall& call) {
  const Dims& shape = call.problem.input("x").shape;
  const int64_t half = shape[1] / 2;
  const bool back = call.is_backward() && call.bug != "rope-gradient-not-turned-back";
  const bool interleaved = call.bug == "rope-interleaves-pairs";
  Numbers y = call[call.is_backward() ? "grad_y" : "x"];
  for (int64_t row = 0; row < call.rows(); ++row) {
    const int64_t position = rope_position(call, row);
    for (int64_t pair = 0; pair < half; ++pair) {
      const float angle = rope_angle(call, position, pair);
      const double sine = call.step(back ? -std::sin(angle) : std::sin(angle));
      const double cosine = call.step(std::cos(angle));
      for (int64_t head = 0; head < shape[0]; ++head) {
        const int64_t at = (row * shape[0] + head) * shape[1] + (interleaved ? 2 * pair : pair);
        double& low = y[at];
        double& high = y[at + (interleaved ? 1 : half)];
        std::tie(low, high) = std::pair(call.step(low * cosine) - call.step(high * sine),
                                        call.step(high * cosine) + call.step(low * sine));
      }
    }
  }
  return y;
}

/// An item's rows of the input `name`, with what a bug may find beyond its two ends.
struct RowsInBatch {
  RowsInBatch(const LayerCall& call, const char* name)
      : width(call.problem.input(name).shape[0]), values(call[name]) {
    if (!call.bug.ends_with("-across-items")) return;
    const Numbers before = call.of(name, call.item - 1);
    const Numbers after = call.of(name, call.item + 1);
    values.insert(values.begin(), before.begin(), before.end());
    values.insert(values.end(), after.begin(), after.end());
    first = std::ssize(before);
  }

  double at(int64_t row, int64_t column) const {
    const int64_t index = first + row * width + column;
    return index >= 0 && index < std::ssize(values) ? values[index] : 0;
  }

  int64_t width;
  Numbers values;
  int64_t first = 0;
};

/// Backward, this gives grad_x.
Numbers plain_conv1d(const LayerCall& call) {
  const RowsInBatch in(call, call.is_backward() ? "grad_y" : "x");
  const Numbers weight = call["weight"];
  const Numbers bias = call.is_backward() ? Numbers() : call["bias"];
  const int64_t taps = call.problem.input("weight").shape[1];
  const int64_t reach = call.bug == "conv1d-at-most-32-taps" ? std::min<int64_t>(taps, 32) : taps;
  const bool ahead = call.is_backward() && call.bug != "conv1d-gradient-looks-back";
  Numbers y;
  for (int64_t row = 0; row < call.rows(); ++row) {
    for (int64_t column = 0; column < in.width; ++column) {
      double sum = 0;
      for (int64_t lag = 0; lag < reach; ++lag) {
        int64_t source = ahead ? row + lag : row - lag;
        if (call.bug == "conv1d-centred") source += taps / 2;
        if (call.bug == "conv1d-repeats-first-row") source = std::max<int64_t>(source, 0);
        if (call.bug == "conv1d-forgets-between-chunks" && lag > row % 128) break;
        const int64_t tap = call.bug == "conv1d-flips-taps" ? lag : taps - 1 - lag;
        sum += call.step(weight[column * taps + tap] * in.at(source, column));
      }
      y.push_back(call.step(sum) + (bias.empty() ? 0 : bias[column]));
    }
  }
  return y;
}

Bug in_conv1d_weight_gradient(const char* name) {
  const auto run = [](const Call& call, std::string_view bug) {
    call.inner.run();
    const Dims& shape = call.problem.input("weight").shape;
    Numbers sums(static_cast<size_t>(shape.product()));
    for (int64_t item = 0; item < call.problem.batch(); ++item) {
      const LayerCall own{call.problem, call.inner.inputs(), item, bug};
      const RowsInBatch x(own, "x");
      const Numbers grad_y = own["grad_y"];
      for (int64_t i = 0; i < std::ssize(grad_y); ++i) {
        const int64_t column = i % x.width;
        for (int64_t tap = 0; tap < shape[1]; ++tap)
          sums[column * shape[1] + tap] +=
              grad_y[i] * x.at(i / x.width - shape[1] + 1 + tap, column);
      }
    }
    call.output(1).dense().assign(sums);
  };
  return {name, "causal_conv1d", Pass::backward, [=](bool present) {
            return tampered(name, "jagged",
                            [=](const Call& call) { run(call, present ? name : ""); });
          }};
}

/// One channel of the pixel at (y, x), which may lie outside the image.
double conv2d_pixel(const LayerCall& call, const RowsInBatch& image, int64_t y, int64_t x,
                    int64_t channel) {
  const Extent size = call.problem.extent(call.item);
  if (call.bug == "conv2d-repeats-edges") {
    y = std::clamp<int64_t>(y, 0, size.rows - 1);
    x = std::clamp<int64_t>(x, 0, size.width - 1);
  }
  if ((x >= 0 && x < size.width) || call.bug == "conv2d-wraps-around-lines") {
    if ((y >= 0 && y < size.rows) || call.bug == "conv2d-reads-across-items")
      return image.at(y * size.width + x, channel);
  }
  if (call.bug != "conv2d-reads-the-canvas") return 0;
  // After one layer with a bias, the canvas around a smaller image is no longer 0.
  const Extent canvas = call.problem.largest_extent();
  return y >= 0 && y < canvas.rows && x >= 0 && x < canvas.width ? 0.125 : 0;
}

Numbers plain_conv2d(const LayerCall& call) {
  const RowsInBatch image(call, "image");
  const Numbers weight = call["weight"];
  const Numbers bias = call["bias"];
  const Dims& shape = call.problem.input("weight").shape;
  const int64_t taps = shape[1] * shape[2];
  const auto stride = static_cast<int64_t>(call.problem.param<double>("stride"));
  const int64_t stride_across = call.bug == "conv2d-strides-only-down" ? 1 : stride;
  const int64_t padding = call.bug == "conv2d-pads-only-the-end"
                              ? 0
                              : static_cast<int64_t>(call.problem.param<double>("padding"));
  const int64_t filter_width = call.bug == "conv2d-swaps-filter-sides" ? shape[1] : shape[2];
  const Dims out = call.problem.outputs.front().item_shape(call.item);
  Numbers y;
  for (int64_t i = 0; i < out.product(); ++i) {
    const int64_t n = i % shape[0];
    const int64_t top = i / shape[0] / out[1] * stride - padding;
    const int64_t left = i / shape[0] % out[1] * stride_across - padding;
    double sum = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      if (call.bug == "conv2d-has-at-most-49-taps" && tap >= 49) break;
      const int64_t own = call.bug == "conv2d-flips-taps" ? taps - 1 - tap : tap;
      for (int64_t c = 0; c < shape[3]; ++c) {
        const int64_t at =
            call.bug == "conv2d-weights-channels-first" ? c * taps + own : own * shape[3] + c;
        sum += weight[n * taps * shape[3] + at] *
               conv2d_pixel(call, image, top + tap / filter_width, left + tap % filter_width, c);
      }
    }
    y.push_back(sum + (bias.empty() ? 0 : bias[n]));
  }
  return y;
}

/// GELU's gate, and the gate's slope.
std::pair<double, double> gelu_gate(const LayerCall& call, double x) {
  if (call.problem.param<std::string>("approximate") != "tanh" ||
      call.bug.ends_with("erf-for-tanh"))
    return {std::erfc(-x * M_SQRT1_2) / 2, std::exp(-x * x / 2) / std::sqrt(2 * M_PI)};
  const double z =
      call.step(std::sqrt(M_2_PI) * call.step(x + call.step(0.044715 * call.step(x * x * x))));
  const double tangent = call.bug == "gelu-tanh-overflows"
                             ? (std::exp(2 * z) - 1) / (std::exp(2 * z) + 1)
                             : call.step(std::tanh(z));
  const double cubic = call.bug == "gelu-gradient-drops-the-cube" ? 0 : 3 * 0.044715;
  const double z_slope =
      call.step(std::sqrt(M_2_PI) * call.step(1 + call.step(cubic * call.step(x * x))));
  return {call.step(1 + tangent) / 2,
          call.step(call.step(1 - call.step(tangent * tangent)) * z_slope) / 2};
}

Numbers plain_gelu(const LayerCall& call) {
  Numbers y = call["x"];
  const Numbers grad_y = call["grad_y"];
  for (size_t i = 0; i < y.size(); ++i) {
    const auto [gate, slope] = gelu_gate(call, y[i]);
    y[i] = call.is_backward() ? grad_y[i] * call.step(gate + call.step(y[i] * slope)) : y[i] * gate;
  }
  return y;
}

/// The loss of each row, or backward its gradient.
Numbers plain_row_losses(const LayerCall& call) {
  const int64_t classes = call.problem.input("logits").shape[0];
  const Numbers logits = call["logits"];
  const Numbers targets = call["target"];
  const Numbers grad_y = call["grad_y"];
  Numbers y;
  for (int64_t row = 0; row < call.rows(); ++row) {
    const double* own = logits.data() + row * classes;
    const bool ignored = targets[row] == call.problem.param<double>("ignore_index");
    const auto target = static_cast<int64_t>(ignored ? 0 : targets[row]);
    const double peak = classes > 0 ? *std::max_element(own, own + classes) : 0;
    double total = 0;
    for (int64_t i = 0; i < classes; ++i) total += std::exp(own[i] - peak);
    if (call.is_backward()) {
      const double share = grad_y[call.bug == "row-losses-share-one-gradient" ? 0 : row];
      const bool skipped = ignored && call.bug != "ignored-row-has-a-gradient";
      for (int64_t i = 0; i < classes; ++i)
        y.push_back(skipped ? 0
                            : share * (std::exp(own[i] - peak) / total - (i == target ? 1 : 0)));
      continue;
    }
    double loss = classes > 0 ? peak - own[target] + std::log(total) : 0;
    if (call.bug == "row-losses-averaged")
      loss /= static_cast<double>(call.problem.lengths.total());
    if (ignored && call.bug != "ignored-row-has-a-loss")
      loss = call.bug == "ignored-row-times-zero" ? loss * 0 : 0;
    y.push_back(loss);
  }
  return y;
}

/// Bugs in the first output of `op`, which `compute` switches on by their names.
void add_layer_bugs(std::vector<Bug>& bugs, const char* op, Pass pass,
                    Numbers (*compute)(const LayerCall&),
                    std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const auto make = [=](bool present) {
      return tampered(name, "jagged", [=](const Call& call) {
        call.inner.run();
        // A mean over the batch has bugs of its own elsewhere.
        const auto reduction = call.problem.params.find("reduction");
        if (reduction != call.problem.params.end() &&
            std::get<std::string>(reduction->second) == "mean")
          return;
        LayerCall own{call.problem, call.inner.inputs(), 0, present ? name : ""};
        const Value y = call.output();
        for (; own.item < call.problem.batch(); ++own.item) y.tensor(own.item).assign(compute(own));
      });
    };
    Bug& bug = bugs.emplace_back(Bug{name, op, pass, make});
    if (bug.name.ends_with("-own-type")) bug.dtype = DType::bf16;
    if (!bug.name.ends_with("-rounds-every-step")) continue;
    bug.dtype = DType::bf16;
    bug.least = Accuracy::tight;
  }
}

}  // namespace

std::vector<Bug> layer_bugs() {
  std::vector<Bug> bugs{in_conv1d_weight_gradient("conv1d-weight-gradient-across-items")};
  add_layer_bugs(
      bugs, "rms_norm", Pass::forward, plain_rms_norm,
      {"rms-eps-outside-the-root", "rms-eps-fixed", "rms-subtracts-the-mean", "rms-unbiased",
       "rms-weight-plus-one", "rms-summed-in-own-type", "rms-rounds-every-step"});
  add_layer_bugs(bugs, "rms_norm", Pass::backward, plain_rms_gradient,
                 {"rms-gradient-subtracts-the-mean", "rms-gradient-holds-the-root-fixed",
                  "rms-gradient-rounds-every-step"});
  add_layer_bugs(bugs, "rope", Pass::forward, plain_rope,
                 {"rope-runs-across-items", "rope-restarts-in-each-block", "rope-interleaves-pairs",
                  "rope-ignores-start", "rope-takes-first-start", "rope-past-its-table",
                  "rope-positions-in-32-bits", "rope-theta-fixed", "rope-frequencies-of-whole-row",
                  "rope-frequencies-in-own-type", "rope-rounds-every-step"});
  add_layer_bugs(bugs, "rope", Pass::backward, plain_rope, {"rope-gradient-not-turned-back"});
  add_layer_bugs(bugs, "causal_conv1d", Pass::forward, plain_conv1d,
                 {"conv1d-reads-across-items", "conv1d-flips-taps", "conv1d-centred",
                  "conv1d-repeats-first-row", "conv1d-forgets-between-chunks",
                  "conv1d-at-most-32-taps", "conv1d-rounds-every-step"});
  add_layer_bugs(bugs, "causal_conv1d", Pass::backward, plain_conv1d,
                 {"conv1d-gradient-across-items", "conv1d-gradient-looks-back"});
  add_layer_bugs(bugs, "conv2d", Pass::forward, plain_conv2d,
                 {"conv2d-reads-across-items", "conv2d-reads-the-canvas",
                  "conv2d-wraps-around-lines", "conv2d-repeats-edges", "conv2d-pads-only-the-end",
                  "conv2d-strides-only-down", "conv2d-flips-taps", "conv2d-swaps-filter-sides",
                  "conv2d-weights-channels-first", "conv2d-has-at-most-49-taps"});
  add_layer_bugs(bugs, "gelu", Pass::forward, plain_gelu,
                 {"gelu-erf-for-tanh", "gelu-tanh-overflows", "gelu-tanh-rounds-every-step"});
  add_layer_bugs(bugs, "gelu", Pass::backward, plain_gelu,
                 {"gelu-gradient-erf-for-tanh", "gelu-gradient-drops-the-cube",
                  "gelu-gradient-rounds-every-step"});
  add_layer_bugs(bugs, "cross_entropy", Pass::forward, plain_row_losses,
                 {"ignored-row-has-a-loss", "ignored-row-times-zero", "row-losses-averaged"});
  add_layer_bugs(bugs, "cross_entropy", Pass::backward, plain_row_losses,
                 {"ignored-row-has-a-gradient", "row-losses-share-one-gradient"});
  // The first variant of conv2d has wide cases, on which these loops take many seconds.
  for (const char* name :
       {"conv2d-strides-only-down", "conv2d-swaps-filter-sides", "conv2d-has-at-most-49-taps"})
    std::ranges::find(bugs, name, &Bug::name)->needs_other_variant = true;
  return bugs;
}

}  // namespace jagbench::faulty

#include "suites/tests/faulty/plain_model.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace jagbench::faulty::plain {
namespace {

constexpr int64_t kKeyBlock = 32;

/// A softmax over blocks of the keys [begin, end), with a running maximum.
void attend_one(const Item& item, const double* q, const double* k, const double* v, int64_t begin,
                int64_t end, const HeadShape& shape, double* y) {
  const int64_t step = shape.groups * shape.size;
  const int64_t value_step = shape.groups * shape.value_size;
  const int64_t columns = item.bug == "values-as-wide-as-keys"
                              ? std::min(shape.size, shape.value_size)
                              : shape.value_size;
  const bool rescales = item.bug != "attention-forgets-to-rescale";
  const DType kept_as =
      item.bug == "attention-in-half-precision" ? DType::f16 : item.call.problem.dtype();
  double peak = item.bug == "attention-floor-of-1e30" ? -1e30 : -1e300;
  double total = 0;
  const int64_t scored = item.bug == "causal-mask-of-1e9" && end > 0 ? shape.keys : end;
  for (int64_t first = begin; first < scored; first += kKeyBlock) {
    Numbers scores;
    double next_peak = peak;
    for (int64_t key = first; key < std::min(first + kKeyBlock, scored); ++key) {
      scores.push_back(shape.scale * std::inner_product(q, q + shape.size, k + key * step, 0.0));
      if (key >= end) scores.back() = -1e9;
      next_peak = std::max(next_peak, scores.back());
    }
    const double decay = std::exp(std::exchange(peak, next_peak) - next_peak);
    total *= decay;
    for (int64_t i = 0; rescales && i < columns; ++i) y[i] *= decay;
    for (int64_t key = 0; key < std::ssize(scores); ++key) {
      const double weight = std::exp(scores[key] - peak);
      const double kept = round_to(kept_as, weight);
      total += weight;
      for (int64_t i = 0; i < columns; ++i) y[i] += kept * v[(first + key) * value_step + i];
    }
  }
  for (int64_t i = 0; (end > 0 || item.bug == "no-key-gives-nan") && i < columns; ++i)
    y[i] /= total;
}

/// The first key that `row` sees, and the end of those.
std::pair<int64_t, int64_t> keys_seen(const Item& item, int64_t row, const HeadShape& shape) {
  if (!shape.causal) return {0, shape.keys};
  const bool from_start = item.bug.ends_with("causal-start-aligned");
  const int64_t end =
      std::clamp<int64_t>(row + 1 + (from_start ? 0 : shape.keys - shape.rows), 0, shape.keys);
  if (item.bug == "window-keeps-the-first-keys") return {0, std::min(end, shape.window)};
  if (item.bug == "draft-tokens-not-masked" && shape.rows <= 8 && shape.keys > 256)
    return {0, shape.keys};
  if (item.bug == "decode-stops-at-8192-keys" && shape.rows == 1)
    return {0, std::min<int64_t>(end, 8192)};
  if (item.bug == "window-of-one-ignored" && shape.window == 1) return {0, end};
  int64_t begin = end - shape.window;
  if (item.bug == "window-too-wide-at-whole-tiles" && shape.window % 16 == 0) --begin;
  if (item.bug == "window-of-at-most-128" && shape.window < shape.keys)
    begin = std::max(begin, end - 128);
  if (item.bug == "window-leaves-out-its-own-place") --begin;
  if (item.bug == "window-counted-from-the-first-query")
    begin = std::min(row + 1 - shape.window, end - 1);
  if (item.bug == "window-counted-from-the-last-key")
    begin = std::min(shape.keys - shape.window, end - 1);
  if (item.bug == "window-of-whole-blocks") begin = begin / kKeyBlock * kKeyBlock;
  if (item.bug == "window-reaches-back-one-block" && shape.window < shape.keys)
    begin = std::max(begin, (end / kKeyBlock - 1) * kKeyBlock);
  if (item.bug == "window-ignored-in-decoding" && shape.rows == 1) begin = 0;
  return {std::max<int64_t>(begin, 0), end};
}

}  // namespace

HeadShape head_shape_of(const Item& item, int64_t groups) {
  const Problem& problem = item.call.problem;
  const Dims& q = problem.input("q").shape;
  const auto* scale = std::get_if<double>(&problem.params.at("scale"));
  const int64_t value_size = problem.outputs.front().shape[1];
  const int64_t scaled_by = item.bug == "scale-from-the-values-width" ? value_size : q[1];
  return {q[0],
          groups,
          q[1],
          value_size,
          item.rows(),
          problem.extent(item.number).width,
          problem.param<bool>("causal"),
          scale != nullptr ? *scale : 1 / std::sqrt(scaled_by)};
}

Numbers attend(const Item& item, const Numbers& q, const Numbers& k, const Numbers& v,
               const HeadShape& shape) {
  Numbers y(shape.rows * shape.heads * shape.value_size);
  for (int64_t row = 0; row < shape.rows; ++row) {
    const auto [begin, end] = keys_seen(item, row, shape);
    for (int64_t head = 0; head < shape.heads; ++head) {
      const int64_t group = end == 0 ? 0
                            : item.bug.ends_with("groups-interleaved")
                                ? head % shape.groups
                                : head / (shape.heads / shape.groups);
      if (item.bug == "groups-of-at-most-16-heads" && head % (shape.heads / shape.groups) >= 16)
        continue;
      const int64_t at = row * shape.heads + head;
      attend_one(item, q.data() + at * shape.size, k.data() + group * shape.size,
                 v.data() + group * shape.value_size, begin, end, shape,
                 y.data() + at * shape.value_size);
    }
  }
  return y;
}

Numbers attention(const Item& item) {
  const Problem& problem = item.call.problem;
  HeadShape shape = head_shape_of(item, problem.input("k").shape[0]);
  if (const auto* window = std::get_if<double>(&problem.params.at("window")))
    shape.window = static_cast<int64_t>(*window);
  return attend(item, item["q"], item["k"], item["v"], shape);
}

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

Bug switched(const char* name, const char* op, Numbers (*compute)(const Item&)) {
  return {name, op, Pass::forward, [=](bool present) {
            return recomputed(name, [=](const Call& call, int64_t item) {
              return compute({call, item, present ? name : ""});
            });
          }};
}

}  // namespace jagbench::faulty::plain

#include "suites/reference/elements.h"

namespace jagbench::references {
namespace {

using Numbers = std::vector<double>;

struct Tap {
  int64_t source;
  double weight;
};
/// For each output along a side.
using Taps = std::vector<std::vector<Tap>>;

double triangle(double x) { return std::max(0.0, 1 - std::abs(x)); }

double keys_cubic(double x, double a) {
  x = std::abs(x);
  if (x <= 1) return (a + 2) * x * x * x - (a + 3) * x * x + 1;
  return x < 2 ? a * x * x * x - 5 * a * x * x + 8 * a * x - 4 * a : 0;
}

/// `in` pixels become `out`, of which [first, first + count) are wanted. Taps of no weight at
/// either end are kept, since a kernel may read them.
Taps taps_for(int64_t in, int64_t out, int64_t first, int64_t count, const std::string& mode,
              bool antialias) {
  const double ratio = static_cast<double>(in) / static_cast<double>(out);
  const double widening = antialias ? std::max(ratio, 1.0) : 1;
  const double radius = (mode == "bicubic" ? 2 : 1) * widening + 1;
  Taps all;
  for (int64_t i = first; i < first + count; ++i) {
    std::vector<Tap>& taps = all.emplace_back();
    if (mode == "nearest") {
      taps.push_back({(2 * i + 1) * in / (2 * out), 1});
      continue;
    }
    const double centre = (static_cast<double>(i) + 0.5) * ratio;
    double total = 0;
    for (int64_t j = std::llround(centre - radius); j < std::llround(centre + radius); ++j) {
      if (antialias && (j < 0 || j >= in)) continue;
      const double x = (static_cast<double>(j) + 0.5 - centre) / widening;
      const double weight =
          mode == "bicubic" ? keys_cubic(x, antialias ? -0.5 : -0.75) : triangle(x);
      taps.push_back({std::clamp<int64_t>(j, 0, in - 1), weight});
      total += weight;
    }
    for (Tap& tap : taps) tap.weight /= total;
  }
  return all;
}

/// Filters the middle dim of `pixels`, which are (outer, side, inner). `term(weight, pixel)` is
/// what a tap adds.
template <class Term>
Numbers filter_side(const Numbers& pixels, int64_t outer, int64_t inner, const Taps& all,
                    const Term& term) {
  Numbers result(static_cast<size_t>(outer * std::ssize(all) * inner));
  double* to = result.data();
  for (int64_t slab = 0; slab < outer; ++slab) {
    const double* from = pixels.data() + slab * (std::ssize(pixels) / outer);
    for (const std::vector<Tap>& taps : all) {
      for (const Tap& tap : taps) {
        for (int64_t i = 0; i < inner; ++i) to[i] += term(tap.weight, from[tap.source * inner + i]);
      }
      to += inner;
    }
  }
  return result;
}

/// Both sides, in the order that leaves less between them.
template <class Term>
Matrix filtered(const Matrix& image, int64_t channels, const Taps& down, const Taps& along,
                const Term& term) {
  const int64_t rows = std::ssize(down);
  const int64_t columns = std::ssize(along) * channels;
  if (image.rows * columns < rows * image.columns)
    return {rows, columns,
            filter_side(filter_side(image.values, image.rows, channels, along, term), 1, columns,
                        down, term)};
  return {rows, columns,
          filter_side(filter_side(image.values, 1, image.columns, down, term), rows, channels,
                      along, term)};
}

double weighted(double weight, double pixel) { return weight * pixel; }

/// Where a pixel lies may be worked out in f32, which moves each weight by a few roundoffs of the
/// side, over the filter's width. That error scales with the pixels in reach, not with their
/// weights.
Expected float_result(const OracleCall& call, int64_t channels, const Taps& down,
                      const Taps& along) {
  const Matrix& image = call["image"];
  const Extent size = call.problem.extent(call.item);
  // Only a tap that counts must pass a NaN on. Any other in reach, and any inf, may or may not.
  Expected y{filtered(image, channels, down, along,
                      [](double weight, double pixel) {
                        return std::isfinite(pixel) ||
                                       (std::isnan(pixel) && std::abs(weight) > 1e-3)
                                   ? weight * pixel
                                   : 0;
                      }),
             filtered(image, channels, down, along,
                      [](double /*weight*/, double pixel) { return std::abs(pixel); })};
  const double taps_down = static_cast<double>(down[down.size() / 2].size());
  const double taps_along = static_cast<double>(along[along.size() / 2].size());
  // No weight is much above 4 over the number of taps.
  const double roundoffs = 16 *
                           (16 + taps_down + taps_along +
                            8 * (static_cast<double>(size.rows) / taps_down +
                                 static_cast<double>(size.width) / taps_along)) /
                           taps_down / taps_along;
  for (size_t i = 0; i < y.bound.values.size(); ++i) {
    double& bound = y.bound.values[i];
    const bool lost = !(bound < call.limits.largest) && !std::isnan(y.value.values[i]);
    bound = lost ? kUnconstrained
                 : roundoffs * call.limits.roundoff * bound +
                       taps_down * taps_along * call.limits.smallest_normal;
  }
  return y;
}

std::vector<Expected> resize_oracle(const OracleCall& call) {
  if (call["image"].values.empty()) return {Expected{}};
  const Problem& problem = call.problem;
  const Extent in = problem.extent(call.item);
  const Dims& out = problem.outputs.front().shape;
  const auto& mode = problem.param<std::string>("mode");
  const Taps down = taps_for(in.rows, out[1], 0, out[1], mode, problem.param<bool>("antialias"));
  const Taps along = taps_for(in.width, out[2], 0, out[2], mode, problem.param<bool>("antialias"));
  if (mode != "nearest" && problem.dtype() == DType::f32)
    return {float_result(call, out[3], down, along)};
  Expected y{filtered(call["image"], out[3], down, along, weighted),
             zeros(out[1], out[2] * out[3])};
  if (mode == "nearest") return {y};
  for (double& value : y.value.values) value = std::clamp(value, 0.0, 255.0);
  // The excess covers the oracle's own rounding.
  std::ranges::fill(y.bound.values, 1 + 1e-9);
  return {y};
}

std::vector<Expected> preprocess_oracle(const OracleCall& call) {
  if (call["image"].values.empty()) return {Expected{}};
  const Problem& problem = call.problem;
  const Extent in = problem.extent(call.item);
  const int64_t channels = problem.outputs.front().shape[1];
  const int64_t crop = problem.outputs.front().shape[2];
  const auto cropped = [&](int64_t side) {
    const int64_t out =
        static_cast<int64_t>(problem.param<double>("short")) * side / std::min(in.rows, in.width);
    // The default rounding mode takes a half to the even number.
    return taps_for(side, out, std::llrint(static_cast<double>(out - crop) / 2), crop, "bilinear",
                    true);
  };
  const Matrix pixels =
      filtered(call["image"], channels, cropped(in.rows), cropped(in.width), weighted);
  Expected y{zeros(channels * crop, crop), zeros(channels * crop, crop)};
  for (size_t c = 0, to = 0; c < static_cast<size_t>(channels); ++c) {
    const double mean = problem.param<Numbers>("mean")[c];
    const double deviation = problem.param<Numbers>("std")[c];
    for (size_t from = c; from < pixels.values.size();
         from += static_cast<size_t>(channels), ++to) {
      y.value.values[to] = (pixels.values[from] / 255 - mean) / deviation;
      y.bound.values[to] =
          (1 / 255.0 + 4 * call.limits.roundoff * std::abs(mean)) / std::abs(deviation);
    }
  }
  return {y};
}

Variant resized(std::string name, int64_t channels, const char* mode, bool antialias,
                Numbers size) {
  return images(std::move(name), "image", channels,
                {{"mode", std::string(mode)}, {"antialias", antialias}, {"size", std::move(size)}});
}

}  // namespace

Reference resize() {
  return {"resize",
          Independent::neither,
          resize_oracle,
          {resized("", 3, "bilinear", true, {6, 9}),
           resized("one channel, no antialias", 1, "bilinear", false, {9, 6}),
           resized("bicubic, four channels", 4, "bicubic", true, {18, 27}),
           resized("bicubic, five channels, no antialias", 5, "bicubic", false, {6, 9}),
           resized("nearest", 3, "nearest", true, {18, 6}),
           resized("nearest, two channels", 2, "nearest", false, {6, 9}),
           resized("to one pixel", 3, "bilinear", true, {1, 1})}};
}

Reference preprocess() {
  const auto cropped = [](std::string name, int64_t channels, Params params) {
    return images(std::move(name), "image", channels, std::move(params), {DType::u8});
  };
  return {"preprocess",
          Independent::neither,
          preprocess_oracle,
          {cropped("", 3, {{"short", 9.0}, {"crop", 6.0}}),
           cropped("a crop of the whole short side", 3, {{"short", 18.0}, {"crop", 18.0}}),
           cropped("one channel", 1,
                   {{"short", 6.0}, {"crop", 1.0}, {"mean", Numbers{0.5}}, {"std", Numbers{-2}}})}};
}

}  // namespace jagbench::references

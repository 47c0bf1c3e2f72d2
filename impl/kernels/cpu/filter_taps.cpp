#include "impl/kernels/cpu/filter_taps.h"

#include <cmath>

namespace jagbench::cpu {
namespace {

/// The filter at `distance` from its centre, in its own widths.
double weight_at(const Resampling& how, double distance) {
  const double x = std::abs(distance);
  if (how.filter == Filter::bilinear) return std::max(1 - x, 0.0);
  const double a = how.antialias ? -0.5 : -0.75;
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

}  // namespace

int64_t most_taps(const Resampling& how, const Side& side) {
  return std::min(static_cast<int64_t>(how.reach(side)) + 2, side.source);
}

Taps taps_of(const Resampling& how, const Side& side, int64_t index, float* weights) {
  index += side.first;
  if (how.filter == Filter::nearest) return {(2 * index + 1) * side.source / (2 * side.resized), 1};
  // Pixel i is centred on i + 1/2. Taps are those strictly within the filter's reach.
  const double centre = (static_cast<double>(index) + 0.5) * side.shrinking() - 0.5;
  const double radius = how.reach(side) / 2;
  // Shifted to be positive, so that truncating takes the floor without a call.
  const auto shift = static_cast<int64_t>(radius) + 2;
  const int64_t lowest =
      static_cast<int64_t>(centre - radius + static_cast<double>(shift)) - shift + 1;
  auto end = static_cast<int64_t>(centre + radius);
  end += static_cast<double>(end) < centre + radius ? 1 : 0;
  const int64_t first = std::max<int64_t>(lowest, 0);
  const Taps taps{first, std::min(end, side.source) - first};
  const double narrowing = 1 / how.stretch(side);
  const auto weight = [&](int64_t i) {
    return weight_at(how, (static_cast<double>(i) - centre) * narrowing);
  };

  double total = 0;
  for (int64_t i = 0; i < taps.count; ++i)
    total += weights[i] = static_cast<float>(weight(first + i));
  if (how.antialias) {
    const auto share = static_cast<float>(1 / total);
    for (int64_t i = 0; i < taps.count; ++i) weights[i] *= share;
    return taps;
  }
  // Without antialiasing, taps beyond an edge read the pixel at that edge.
  for (int64_t i = lowest; i < 0; ++i) weights[0] += static_cast<float>(weight(i));
  for (int64_t i = side.source; i < end; ++i)
    weights[taps.count - 1] += static_cast<float>(weight(i));
  return taps;
}

}  // namespace jagbench::cpu

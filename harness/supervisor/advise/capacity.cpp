#include "harness/supervisor/advise/capacity.h"

#include <algorithm>
#include <cmath>

namespace jagbench::advise {

int64_t largest_that_fits(const BytesOf& bytes_of, double limit, int64_t start, int64_t most) {
  // Interpolation can creep along a curve. Halving cannot.
  constexpr int kMostInterpolations = 8;
  int64_t fits = 0;
  int64_t too_many = most + 1;
  double last_items = 0;
  double last_bytes = 0;
  int64_t items = std::clamp<int64_t>(start, 1, most);
  for (int tries = 1;; ++tries) {
    const double bytes = bytes_of(items).value_or(HUGE_VAL);
    (bytes <= limit ? fits : too_many) = items;
    const int64_t step = std::max<int64_t>(fits / 1000, 1);
    if (fits == most || (too_many <= most && too_many - fits <= step)) return fits;

    const auto here = static_cast<double>(items);
    const double slope = (bytes - last_bytes) / (here - last_items);
    double guess = here + (limit - bytes) / slope;
    if (tries > kMostInterpolations || !std::isfinite(guess) || slope <= 0)
      guess = std::ceil(static_cast<double>(fits + too_many) / 2);
    last_items = here;
    last_bytes = bytes;
    const auto lowest = static_cast<double>(std::min(fits + step, too_many - 1));
    items = static_cast<int64_t>(std::clamp(guess, lowest, static_cast<double>(too_many - 1)));
  }
}

}  // namespace jagbench::advise

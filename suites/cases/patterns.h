#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "impl/core/dims.h"
#include "impl/core/random.h"

namespace jagbench {

/// The tensor that is being filled.
struct Site {
  Dims shape;
  /// Of its batch; 1 if it is dense.
  int64_t items;
  /// Its operand's place among the problem's inputs.
  int64_t input;
};

/// Element `index` of the `count` that `item` has.
struct Position {
  int64_t item;
  int64_t index;
  int64_t count;
  const Site* site;
  /// The same element, along each dim of the site's shape.
  const Dims* places;
};

/// A kind of element values. Sweeps use "ordinary"; the others each provoke a kind of fault.
struct Pattern {
  std::string name;
  double (*draw)(Random& random, const Position& position);
  /// Whether grad_y takes it too, and is not left ordinary.
  bool suits_gradients = false;
  /// Gives indices below `limit`. Without it they are uniform.
  int64_t (*draw_index)(Random& random, const Position& position, int64_t limit) = nullptr;
};

/// A draw of the pattern "ordinary", which is uniform in [-2, 2).
inline double ordinary_value(Random& random) { return 4 * random.uniform() - 2; }

/// Those that suit any batch of any op. "ordinary" is the first.
const std::vector<Pattern>& patterns();
/// Those that are made for one family of cases.
const std::vector<Pattern>& targeted_patterns();

/// A size goes past a limit by one part in this many. That is its tail: long enough that losing it
/// shows beyond the error bound of a sum, and beyond its rounding to 16 bits.
inline constexpr int64_t kTailFraction = 16;
constexpr int64_t past(int64_t limit) { return limit + limit / kTailFraction; }
/// The limit that `size` is past.
constexpr int64_t tail_start(int64_t size) { return size * kTailFraction / (kTailFraction + 1); }

/// How many neighbouring lines "masked runs" needs to show each of its masks.
inline constexpr int64_t kMaskedLines = 6;

}  // namespace jagbench

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "suites/cases/random.h"

namespace jagbench {

/// Element `index` of the `count` that `item` has.
struct Position {
  int64_t item;
  int64_t index;
  int64_t count;
};

/// A kind of element values. Sweeps use "ordinary"; the others each provoke a kind of fault.
struct Pattern {
  std::string name;
  double (*draw)(Random& random, Position position);
  /// Whether grad_y takes it too, and is not left ordinary.
  bool suits_gradients = false;
};

/// "ordinary" is the first.
const std::vector<Pattern>& patterns();

}  // namespace jagbench

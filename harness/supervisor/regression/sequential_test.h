#pragma once

#include <array>
#include <functional>
#include <vector>

#include "harness/supervisor/regression/comparison.h"

namespace jagbench {

/// The numbers of pairs at which a cell is judged. The chance of error is divided among them, since
/// each look is another chance to be misled. All are even, so that both sides start first alike.
inline constexpr std::array<size_t, 6> kLooks{6, 10, 16, 26, 42, 68};

struct Measurer {
  /// Gives the cell at this place one more log ratio, or leaves one of its sides other than ok.
  std::function<void(size_t cell)> add_pair;
  /// Asked before each pair past the first look.
  std::function<bool()> has_time;
  /// Told before each pair how many of this look's are done.
  std::function<void(size_t look, size_t done, size_t total, const Change& next)> observer =
      nullptr;
};

/// Measures all cells up to the first look, and from then on those that are not settled, and gives
/// each its ratio. The correction is for the cells that run, or for `family` if that is more.
void measure_until_settled(std::vector<Change>& cells, const Measurer& measurer, size_t family = 0);

}  // namespace jagbench

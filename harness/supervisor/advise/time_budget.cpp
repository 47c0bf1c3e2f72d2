#include "harness/supervisor/advise/time_budget.h"

#include <algorithm>

#include "harness/supervisor/analysis/statistics.h"

namespace jagbench::advise {

void TimeBudget::learn(double load, double seconds, const std::vector<Cell>& cells) {
  // The check before, the calibration and the check after.
  constexpr double kCallsBesideRounds = 4;
  double in_calls = 0;
  // Short calls are repeated to fill the time, and a larger batch sample would not repeat them.
  double in_needed_calls = 0;
  for (const Cell& cell : cells) {
    const Samples& samples = cell.samples;
    if (samples.nanoseconds.empty()) continue;
    const double call = median_of(samples.nanoseconds) * 1e-9;
    for (const double call_ns : samples.nanoseconds)
      in_calls += call_ns * 1e-9 * static_cast<double>(samples.calls + samples.warm_up);
    in_calls += call * kCallsBesideRounds;
    in_needed_calls += call * (kCallsBesideRounds + kFewestRounds);
  }
  // Making inputs, the oracle and the like.
  const double in_harness = std::max(seconds - in_calls, 0.0);
  overhead_ = std::min(overhead_.value_or(in_harness), in_harness);
  if (!trusted_) load_ = seconds_ = 0;
  trusted_ = true;
  load_ += load;
  seconds_ += in_needed_calls + in_harness - *overhead_;
}

}  // namespace jagbench::advise

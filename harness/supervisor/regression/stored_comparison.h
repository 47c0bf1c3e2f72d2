#pragma once

#include <optional>

#include "harness/supervisor/regression/comparison.h"
#include "harness/supervisor/results/stored_run.h"

namespace jagbench {

/// How far one cell's log ratio strays between two runs of the same code.
struct RunNoise {
  double deviation;
  double degrees_of_freedom;
};

/// From the log ratios of all the cells that two runs share, which come from so many `problems`.
/// Each problem ran in its own process at its own moment, so those that did not change scatter as
/// runs do. With few, a shared machine's noise is assumed, which is greater for `threaded` cells.
RunNoise noise_between_runs(const std::vector<double>& log_ratios, size_t problems,
                            bool threaded = false);

/// Refuses runs with no cell in common. `threshold` replaces that of the new run's top level.
Comparison compare_runs(const StoredRun& base, const StoredRun& next,
                        std::optional<double> threshold);

}  // namespace jagbench

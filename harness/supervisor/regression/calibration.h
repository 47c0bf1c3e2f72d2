#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "harness/supervisor/regression/gate.h"

namespace jagbench {

/// How often a gate errs on this machine.
struct Calibration {
  struct Detection {
    double slowdown;
    size_t caught;
  };

  size_t runs = 0;
  size_t false_alarms = 0;
  /// Over all the plain runs.
  size_t cells_timed = 0;
  size_t cells_same = 0;
  /// Rising, each of `runs` trials, as far as the first that is reliably caught.
  std::vector<Detection> detections{};
  /// Caught in at least 95% of its trials.
  std::optional<double> smallest_detectable{};
};

/// Runs `gate`, whose builds must be the same, `runs` times plain, and as many times on one cell
/// for each slowdown. `first` is one of the plain runs, in which all went well.
Calibration calibrate_gate(
    const Gate& gate, const Comparison& first, size_t runs,
    const std::function<void(size_t done, const std::string& what)>& observer);

}  // namespace jagbench

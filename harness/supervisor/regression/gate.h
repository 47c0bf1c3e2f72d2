#pragma once

#include <optional>

#include <functional>
#include <vector>
#include "harness/supervisor/plan/plan.h"
#include "harness/supervisor/regression/comparison.h"
#include "harness/supervisor/regression/paired_run.h"

namespace jagbench {

/// A plan's cells and the two builds to time them in. All that it refers to must outlive it.
struct Gate {
  /// Has the backends and ops of both builds.
  const Catalog& catalog;
  const Spec& spec;
  const Plan& plan;
  Build base;
  Build next;
  /// For pairs past the first look.
  double budget_seconds;
  decltype(Measurer::observer) observer = nullptr;

  struct Variation {
    /// Of the order of turns.
    uint64_t seed = 0;
    /// Extra work for one cell of the new build, which the seed chooses: 0.1 for 10%.
    double slowdown = 0;
    /// The id of the only cell to measure, which is judged as one of `family`.
    std::string only{};
    size_t family = 0;
  };

  Comparison run(const Variation& variation) const;
};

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

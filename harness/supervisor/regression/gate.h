#pragma once

#include <optional>

#include "harness/supervisor/plan/plan.h"
#include "harness/supervisor/regression/paired_run.h"
#include "harness/supervisor/regression/sequential_test.h"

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

/// Of the spec's top level.
double threshold_of(const Json& spec);

}  // namespace jagbench

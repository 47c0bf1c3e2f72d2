#pragma once

#include <optional>
#include <string>

#include "harness/sweep/plan.h"
#include "harness/sweep/requests.h"

namespace jagbench {

Limits limits_of(const Spec& spec);

/// A planned problem with its batch drawn, or else why none of its cells can run.
struct StagedProblem {
  std::optional<BenchSetup> setup{};
  std::optional<Problem> problem{};
  /// Without a `problem`.
  Status status = Status::skipped;
  std::string reason{};
};

StagedProblem stage(const Catalog& catalog, const Spec& spec, const Plan& plan,
                    const PlannedProblem& planned);

}  // namespace jagbench

#pragma once

#include <optional>
#include <string>

#include "harness/supervisor/plan/plan.h"
#include "harness/supervisor/run/requests.h"

namespace jagbench {

Limits limits_of(const Spec& spec);

/// A planned problem with its batch drawn, or else why none of its cells can run.
struct StagedProblem {
  std::optional<ProblemSetup> setup{};
  std::optional<Problem> problem{};
  /// Without a `problem`.
  Status status = Status::skipped;
  std::string reason{};
  /// If it was skipped for memory, a lower bound on what any of its cells needs.
  std::optional<int64_t> needed_bytes{};

  /// Ends a cell of a problem that cannot run.
  void end(Cell& cell) const {
    cell.end(status, reason);
    cell.needed_bytes = needed_bytes;
  }
};

StagedProblem stage(const Catalog& catalog, const Spec& spec, const Plan& plan,
                    const PlannedProblem& planned);

/// The same for a problem that is to run on this machine. A huge batch whose inputs alone cannot
/// fit is skipped without being drawn, since sizing millions of items for each backend takes
/// minutes.
StagedProblem stage_to_run(const Catalog& catalog, const Spec& spec, const Plan& plan,
                           const PlannedProblem& planned);

}  // namespace jagbench

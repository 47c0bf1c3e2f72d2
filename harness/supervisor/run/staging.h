#pragma once

#include <optional>
#include <vector>

#include "harness/model/cell.h"
#include "harness/supervisor/plan/plan.h"

namespace jagbench {

/// A planned problem with its batch drawn.
struct StagedProblem {
  /// One for each backend. Those that cannot run have ended.
  std::vector<Cell> cells;
  /// Both are empty if no call could be made. Every cell has then ended.
  std::optional<ProblemSetup> setup{};
  std::optional<Problem> problem{};

  /// Of the cells that have not ended.
  Names open_backends() const;
};

StagedProblem stage(const Catalog& catalog, const Settings& settings, const Plan& plan,
                    const PlannedProblem& planned);

/// The same for a problem that is to run on this machine. A huge batch whose inputs alone cannot
/// fit is skipped without being drawn, since sizing millions of items for each backend takes
/// minutes.
StagedProblem stage_to_run(const Catalog& catalog, const Settings& settings, const Plan& plan,
                           const PlannedProblem& planned);

}  // namespace jagbench

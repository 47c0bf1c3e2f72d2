#pragma once

#include "harness/cli/commands.h"
#include "harness/sweep/plan.h"

namespace jagbench {

/// `sweep --slurm`. Returns the exit status.
int sweep_on_slurm(const Invocation& invocation, const Plan& plan, int64_t shards);

}  // namespace jagbench

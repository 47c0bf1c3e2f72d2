#pragma once

#include "harness/cli/commands.h"
#include "harness/slurm/submitted_inputs.h"

namespace jagbench {

/// `sweep --slurm`. Of `header` it needs the spec and the plug-ins. Returns the exit status.
int sweep_on_slurm(const Invocation& invocation, const Plan& plan, const Json& header,
                   const slurm::SubmittedInputs& inputs, int64_t shards);

}  // namespace jagbench

#pragma once

#include "harness/cli/commands.h"
#include "harness/supervisor/plan/plan.h"
#include "harness/supervisor/plan/spec_file.h"

namespace jagbench {

/// `sweep --slurm`. Of `header` it needs the spec and the plug-ins. Returns the exit status.
int sweep_on_slurm(const Invocation& invocation, const SpecText& spec, const Plan& plan,
                   const Json& header, int64_t shards);

}  // namespace jagbench

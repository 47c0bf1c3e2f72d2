#pragma once

#include <functional>
#include <string>

#include "harness/cli/commands.h"
#include "harness/supervisor/regression/comparison.h"

// What gate and compare share.
namespace jagbench {

/// Runs `command` if --markdown and --junit can be written. If it refuses, they say why, so that no
/// job shows an empty summary or an earlier run's.
int with_outputs(const Invocation& invocation, const std::function<int()>& command);

/// Prints and writes the comparison, and returns the exit status. Unless a cell or a case has
/// failed, it then refuses with `refusal`, if there is one, or if no cell was timed on both sides.
int deliver(Comparison comparison, const Invocation& invocation, std::string refusal = "");

}  // namespace jagbench

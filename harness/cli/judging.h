#pragma once

#include <string>

#include "harness/cli/commands.h"
#include "harness/judge/comparison.h"

// What gate and compare share.
namespace jagbench {

/// Before the work, so that a bad path does not cost it. Existing files are kept until the end.
void require_writable_outputs(const Invocation& invocation);

/// Prints and writes the comparison, and returns the exit status. Unless a cell has failed, it then
/// refuses with `refusal`, if there is one, or if no cell was timed on both sides.
int deliver(const Comparison& comparison, const Invocation& invocation, std::string refusal = "");

}  // namespace jagbench

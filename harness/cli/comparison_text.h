#pragma once

#include <string>

#include <functional>
#include "harness/cli/commands.h"
#include "harness/supervisor/regression/comparison.h"

// A comparison, for people and for CI.
namespace jagbench {

/// How the command ends.
struct Ending {
  int status;
  /// Why nothing could be judged, if so.
  std::string refusal{};
};

std::string comparison_table(const Comparison& comparison, const Ending& ending);
Json comparison_json(const Comparison& comparison, const Ending& ending);
/// Worst first, and short however many cells there are.
std::string comparison_markdown(const Comparison& comparison, const Ending& ending);
std::string comparison_junit(const Comparison& comparison, const Ending& ending);

/// Runs `command` if --markdown and --junit can be written. If it refuses, they say why, so that no
/// job shows an empty summary or an earlier run's.
int with_outputs(const Invocation& invocation, const std::function<int()>& command);

/// Prints and writes the comparison, and returns the exit status. Unless a cell or a case has
/// failed, it then refuses with `refusal`, if there is one, or if no cell was timed on both sides.
int deliver(Comparison comparison, const Invocation& invocation, std::string refusal = "");

}  // namespace jagbench

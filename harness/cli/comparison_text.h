#pragma once

#include <string>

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

}  // namespace jagbench

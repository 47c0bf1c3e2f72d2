#pragma once

#include <string>
#include <vector>

#include "impl/ops/op.h"

namespace jagbench {

/// About how many seconds each of a problem's cells adds to a sweep, checking included. It
/// measures nothing, so it is the same on every machine.
std::vector<double> estimated_seconds(const Problem& problem,
                                      const std::vector<std::string>& backends, int threads,
                                      double min_time_seconds);

}  // namespace jagbench

#pragma once

#include <optional>
#include <vector>

#include "harness/measure/bench.h"
#include "harness/sweep/cell.h"

namespace jagbench {

struct Limits {
  double min_time_seconds;
  double timeout_seconds;
  /// Empty for most of what is free when the problem starts.
  std::optional<int64_t> max_memory_bytes;
};

/// Checks, times and checks again each of one problem's cells, in a worker for each host, and ends
/// them all. A backend that crashes or hangs costs only its own cell: the others start over in new
/// workers.
void run_contest(const Catalog& catalog, const BenchSetup& setup, const Problem& problem,
                 const Limits& limits, std::vector<Cell>& cells);

}  // namespace jagbench

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/measure/bench.h"
#include "harness/sweep/cell.h"
#include "harness/worker/worker.h"

// What a sweep and a gate both ask of workers, and how they read the answers.
namespace jagbench {

inline constexpr double kUsableShareOfFreeMemory = 0.8;

struct Limits {
  double min_time_seconds;
  double timeout_seconds;
  /// Empty for most of what is free when the problem starts.
  std::optional<int64_t> max_memory_bytes;

  /// For making the op's inputs and running its oracle.
  double harness_seconds(const Op& op) const;
  /// Ends the cell if it needs more than --max-memory.
  bool skip_if_over(Cell& cell) const;
};

std::vector<std::string> timing_environment(int threads);
Json load_request(const BenchSetup& setup);
/// In one sample.
int64_t most_calls(const BenchSetup& setup);

Status status_of(const WorkerFailure& failure);
/// "needs 1200 bytes (1.20 kB)".
std::string needs(const Cell& cell);
/// Take the answers to "size" and to "open", which may end the cell.
void note_sized(const Json& sized, const Limits& limits, Cell& cell);
void note_opened(const Json& opened, const Limits& limits, Cell& cell);
/// Ends the cell on the answer to "recheck".
void note_rechecked(const Json& rechecked, Cell& cell);

}  // namespace jagbench

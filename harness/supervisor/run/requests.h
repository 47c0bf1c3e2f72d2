#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/model/cell.h"
#include "harness/supervisor/workers/worker.h"
#include "harness/worker/measure/problem_fixture.h"

// What a sweep and a gate both ask of workers, and how they read the answers.
namespace jagbench {

inline constexpr double kUsableShareOfFreeMemory = 0.8;

struct Limits {
  double min_time_seconds;
  double timeout_seconds;
  /// Empty for most of what is free when the problem starts.
  std::optional<int64_t> max_memory_bytes;
  /// The grade that a plug-in or a peer must reach.
  Accuracy accuracy = Accuracy::ordinary;

  /// For making the op's inputs and running its oracle.
  double harness_seconds(const Op& op) const;
  /// Ends the cell if it needs more than --max-memory.
  bool skip_if_over(Cell& cell) const;
  /// Holds a worker that has `loaded` a problem on the cpu to --max-memory. A dry run cannot say
  /// what a plug-in will allocate for itself.
  void bind(Worker& worker, const Json& loaded) const;
};

std::vector<std::string> timing_environment(int threads);
Json load_request(const ProblemSetup& setup);
/// In one sample.
int64_t most_calls(const ProblemSetup& setup);

Status status_of(const WorkerFailure& failure);
/// "needs 1200 bytes (1.20 kB)".
std::string needs(const Cell& cell);
/// Take the answers to "size" and to "open", which may end the cell.
void note_sized(const Json& sized, const Limits& limits, Cell& cell);
void note_opened(const Json& opened, const Limits& limits, Cell& cell);
/// Whether the answer to a request that checks calls has a fault, which then ends the cell.
bool note_fault(const Json& checked, Cell& cell);
/// Ends the cell on the answer to "recheck".
void note_rechecked(const Json& rechecked, Cell& cell);

}  // namespace jagbench

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/model/result.h"
#include "harness/model/roofline.h"

namespace jagbench {

struct Samples {
  int64_t calls = 0;  ///< In each sample.
  std::vector<double> nanoseconds;
  int64_t warm_up = 0;  ///< Untimed calls before each.
};

/// What is known so far of one backend on one problem.
struct Cell {
  std::string backend;
  /// Empty until the cell has ended.
  std::optional<Status> status{};
  std::string reason{};
  /// The peak that a dry run predicts.
  std::optional<int64_t> needed_bytes{};
  /// Only if a call was expected to outlast --timeout.
  std::optional<double> needed_seconds{};
  /// For a user's plug-in on the cpu: what it added to a fresh process, and by how much that may
  /// pass its counted peak for reasons that are not its own.
  std::optional<int64_t> resident_bytes{};
  int64_t resident_slack = 0;
  /// In each call.
  std::optional<int64_t> leaked_bytes{};
  /// The worker's part: memory, launches and accuracy.
  Measurement measured{};
  Samples samples{};
  /// On a GPU: one for each sample.
  std::vector<double> device_nanoseconds{};
  /// Of the last level, on the device that it ran on.
  std::optional<int64_t> cache_bytes{};
  /// On the cpu, if there was memory to measure them.
  std::optional<Ceilings> ceilings{};

  void end(Status how, std::string why = "") {
    status = how;
    reason = std::move(why);
  }

  /// Whether it has ended without a time.
  bool is_out() const { return status && status != Status::ok; }
};

inline std::vector<Cell> cells_for(const Names& backends) {
  std::vector<Cell> cells;
  cells.reserve(backends.size());
  for (const std::string& backend : backends) cells.push_back({backend});
  return cells;
}

}  // namespace jagbench

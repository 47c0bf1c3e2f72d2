#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/assessment.h"
#include "harness/supervisor/run/rounds.h"
#include "harness/worker/measure/ceilings.h"
#include "impl/core/error.h"

namespace jagbench {

enum class Status : uint8_t { ok, wrong, unsupported, skipped, crashed, timeout, invalid };

/// In the order of the enumeration.
inline const std::vector<std::string>& status_names() {
  static const std::vector<std::string> names{"ok",      "wrong",   "unsupported", "skipped",
                                              "crashed", "timeout", "invalid"};
  return names;
}

inline const std::string& name_of(Status status) {
  return status_names()[static_cast<size_t>(status)];
}

/// Whether the backend is to blame, and a command exits 1.
inline bool is_fault(Status status) {
  return status == Status::wrong || status == Status::crashed || status == Status::timeout ||
         status == Status::invalid;
}

/// Refuses a name that is no status.
inline Status parse_status(std::string_view name) {
  return static_cast<Status>(choice_index("status", name, status_names()));
}

/// Whether it is a finding about the backend's own code, which no other measurement may replace.
inline bool is_refutation(Status status) {
  return status == Status::wrong || status == Status::invalid;
}

/// What is known so far of one backend on one problem.
struct Cell {
  std::string backend;
  /// Empty until the cell has ended.
  std::optional<Status> status{};
  std::string reason{};
  /// The peak that a dry run predicts.
  std::optional<int64_t> needed_bytes{};
  /// For a user's plug-in on the cpu: what it added to a fresh process, and by how much that may
  /// pass its counted peak for reasons that are not its own.
  std::optional<int64_t> resident_bytes{};
  int64_t resident_slack = 0;
  /// In each call.
  std::optional<int64_t> leaked_bytes{};

  int64_t peak_bytes = 0;
  std::optional<int64_t> padding_bytes{};
  std::optional<int64_t> workspace_bytes{};
  std::string memory_method{};
  std::optional<int64_t> launches{};
  double checked_share = 0;
  double compared_share = 0;
  int64_t checked_calls = 0;
  Accuracy accuracy = Accuracy::tight;
  double error_ulps = 0;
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
};

}  // namespace jagbench

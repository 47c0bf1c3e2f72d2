#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <vector>

#include "harness/supervisor/check/suite.h"

namespace jagbench {

/// Says which case each worker tries next. A worker keeps to one run of cases with the same op,
/// pass and dtype, since a backend that compiles must do so in every worker that meets them.
/// Not thread-safe.
class CaseScheduler {
 public:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  /// Deals the cases that are for `device`. A run whose worker has not come back for `patience`
  /// goes to another, so that a hang holds up only its own case.
  CaseScheduler(std::span<const SuiteCase> cases, Device device, Seconds patience);

  /// The index of a case for the worker that was last dealt `previous`. Empty once all are dealt.
  std::optional<size_t> next(std::optional<size_t> previous, Clock::time_point now);

 private:
  struct Run {
    size_t next;
    size_t end;
    std::optional<Clock::time_point> last_dealt{};

    size_t left() const { return end - next; }
  };

  std::vector<Run> runs_;
  Seconds patience_;
};

}  // namespace jagbench

#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>

namespace jagbench {

/// What the scheduler has counted for one thread since it started.
struct ThreadTimes {
  double running_ns = 0;
  /// Ready to run, but without a core.
  double waiting_ns = 0;
  /// How often it was put on a core.
  double slices = 0;
};

/// This process's threads at one moment.
struct SchedulerReading {
  std::chrono::steady_clock::time_point time;
  /// Empty where the kernel keeps no such counts.
  std::map<pid_t, ThreadTimes> threads;
  /// How many cores they may run on, between them.
  int cores = 0;

  static SchedulerReading now();
};

/// The share of the time between two readings in which other programs kept one of this process's
/// threads from a core. Waits do not count while it has all the cores that it may use, up to
/// `most_cores`, for it has then caused them itself.
std::optional<double> preempted_share(const SchedulerReading& before, const SchedulerReading& after,
                                      int most_cores);

}  // namespace jagbench

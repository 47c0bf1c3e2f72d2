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
  int last_core = 0;
};

/// The threads of this process and of its descendants, at one moment.
struct SchedulerReading {
  std::chrono::steady_clock::time_point time;
  /// Empty where the kernel keeps no such counts.
  std::map<pid_t, ThreadTimes> threads;
  /// How many cores they may run on, between them.
  int cores = 0;

  static SchedulerReading now();
};

/// The share of the time between two readings in which other programs kept one of those threads
/// from a core. A wait is the process's own doing, and does not count, while another of its threads
/// has that core or while it has `most_cores`. Empty if there are fewer cores than that, as the two
/// kinds of wait then cannot be told apart.
std::optional<double> preempted_share(const SchedulerReading& before, const SchedulerReading& after,
                                      int most_cores);

}  // namespace jagbench

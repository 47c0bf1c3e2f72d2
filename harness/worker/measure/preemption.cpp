#include "harness/worker/measure/preemption.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "harness/worker/measure/tasks.h"

namespace jagbench {

SchedulerReading SchedulerReading::now() {
  SchedulerReading reading;
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  for (const Task& task : own_tasks()) {
    ThreadTimes times{.last_core = task.last_core};
    std::ifstream counts("/proc/" + std::to_string(task.id) + "/schedstat");
    if (counts >> times.running_ns >> times.waiting_ns >> times.slices)
      reading.threads[task.id] = times;
    cpu_set_t mask;
    if (sched_getaffinity(task.id, sizeof mask, &mask) == 0) CPU_OR(&allowed, &allowed, &mask);
  }
  reading.cores = CPU_COUNT(&allowed);
  reading.time = std::chrono::steady_clock::now();
  return reading;
}

std::optional<double> preempted_share(const SchedulerReading& before, const SchedulerReading& after,
                                      int most_cores) {
  // Even an idle core takes a while to wake, and the scheduler counts that as waiting. To wait for
  // another program's slice takes about a millisecond or more.
  constexpr double kWakingNs = 50e3;
  const double wall_ns = std::chrono::duration<double, std::nano>(after.time - before.time).count();
  if (after.threads.empty() || wall_ns <= 0 || most_cores > after.cores) return std::nullopt;
  struct Shares {
    double running = 0;
    double waiting = 0;
  };
  std::map<int, Shares> by_core;
  for (const auto& [id, now] : after.threads) {
    const auto known = before.threads.find(id);
    const ThreadTimes then = known != before.threads.end() ? known->second : ThreadTimes{};
    const double waited_ns =
        now.waiting_ns - then.waiting_ns - kWakingNs * (now.slices - then.slices);
    by_core[now.last_core].waiting += std::max(waited_ns, 0.0) / wall_ns;
    by_core[now.last_core].running += (now.running_ns - then.running_ns) / wall_ns;
  }
  // One late thread holds up a whole parallel call. The cores' waits are taken to be independent.
  double none_waits = 1;
  double unused_cores = most_cores;
  for (const auto& [core, own] : by_core) {
    none_waits *= 1 - std::clamp(1 - own.running, 0.0, own.waiting);
    unused_cores -= own.running;
  }
  return std::clamp(unused_cores, 0.0, 1 - none_waits);
}

}  // namespace jagbench

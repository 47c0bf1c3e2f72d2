#include "harness/worker/measure/preemption.h"

#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

namespace jagbench {

SchedulerReading SchedulerReading::now() {
  SchedulerReading reading;
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  std::error_code error;
  std::filesystem::directory_iterator thread("/proc/self/task", error);
  for (; !error && thread != std::filesystem::directory_iterator(); thread.increment(error)) {
    const pid_t id = std::stoi(thread->path().filename().string());
    ThreadTimes times;
    std::ifstream counts(thread->path() / "schedstat");
    if (counts >> times.running_ns >> times.waiting_ns >> times.slices) reading.threads[id] = times;
    cpu_set_t mask;
    if (sched_getaffinity(id, sizeof mask, &mask) == 0) CPU_OR(&allowed, &allowed, &mask);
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
  if (after.threads.empty() || wall_ns <= 0) return std::nullopt;
  // One late thread holds up a whole parallel call. Their waits are taken to be independent.
  double none_waits = 1;
  double unused_cores = std::min(most_cores, after.cores);
  for (const auto& [id, now] : after.threads) {
    const auto known = before.threads.find(id);
    const ThreadTimes then = known != before.threads.end() ? known->second : ThreadTimes{};
    const double waited_ns =
        now.waiting_ns - then.waiting_ns - kWakingNs * (now.slices - then.slices);
    none_waits *= 1 - std::clamp(waited_ns / wall_ns, 0.0, 1.0);
    unused_cores -= (now.running_ns - then.running_ns) / wall_ns;
  }
  return std::clamp(unused_cores, 0.0, 1 - none_waits);
}

}  // namespace jagbench

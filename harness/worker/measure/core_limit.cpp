#include "harness/worker/measure/core_limit.h"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "harness/worker/measure/tasks.h"

namespace jagbench {
namespace {

/// The cores that the scheduler has given this thread and the busiest others, since it knows which
/// are idle.
cpu_set_t choose_cores(int count, const cpu_set_t& allowed, std::vector<Task> tasks) {
  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  const auto add = [&](int core) {
    if (core >= 0 && CPU_COUNT(&chosen) < count && CPU_ISSET(core, &allowed))
      CPU_SET(core, &chosen);
  };
  const int own = sched_getcpu();
  add(own);
  std::ranges::sort(tasks, std::greater(), &Task::user_time);
  for (const Task& task : tasks) add(task.last_core);
  for (int step = 1; step <= CPU_SETSIZE; ++step) add((own + step) % CPU_SETSIZE);
  return chosen;
}

}  // namespace

CoreLimit::CoreLimit(int cores) {
  const std::vector<Task> tasks = own_tasks();
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  for (const Task& task : tasks) {
    cpu_set_t mask;
    if (sched_getaffinity(task.id, sizeof mask, &mask) != 0) continue;
    before_[task.id] = mask;
    CPU_OR(&allowed, &allowed, &mask);
  }
  if (CPU_COUNT(&allowed) <= cores) before_.clear();
  const cpu_set_t chosen = choose_cores(cores, allowed, tasks);
  for (const auto& [id, mask] : before_) {
    // A thread that is pinned to one of them stays pinned.
    cpu_set_t kept;
    CPU_AND(&kept, &mask, &chosen);
    sched_setaffinity(id, sizeof kept, CPU_COUNT(&kept) > 0 ? &kept : &chosen);
  }
}

CoreLimit::~CoreLimit() {
  const auto own = before_.find(getpid());
  if (own == before_.end()) return;
  for (const Task& task : own_tasks()) {
    // Threads that were started meanwhile have inherited the limit.
    const auto known = before_.find(task.id);
    sched_setaffinity(task.id, sizeof(cpu_set_t), &(known != before_.end() ? known : own)->second);
  }
}

}  // namespace jagbench

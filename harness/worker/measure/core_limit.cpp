#include "harness/worker/measure/core_limit.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

namespace jagbench {
namespace {

struct Task {
  pid_t id;
  int last_core = 0;
  /// In the clock's ticks.
  int64_t user_time = 0;
};

Task task_in(const std::filesystem::path& folder) {
  // Numbered as in proc(5). The name before them may have spaces in it.
  constexpr int kFirstAfterName = 3;
  constexpr int kUserTime = 14;
  constexpr int kProcessor = 39;
  Task task{std::stoi(folder.filename().string())};
  std::string line;
  std::getline(std::ifstream(folder / "stat"), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  std::string field;
  for (int number = kFirstAfterName; number <= kProcessor && fields >> field; ++number) {
    if (number == kUserTime) task.user_time = std::stoll(field);
    if (number == kProcessor) task.last_core = std::stoi(field);
  }
  return task;
}

void add_tasks_of(pid_t process, std::vector<Task>& tasks) {
  std::error_code error;
  std::filesystem::directory_iterator thread("/proc/" + std::to_string(process) + "/task", error);
  for (; !error && thread != std::filesystem::directory_iterator(); thread.increment(error)) {
    tasks.push_back(task_in(thread->path()));
    std::ifstream children(thread->path() / "children");
    for (pid_t child = 0; children >> child;) add_tasks_of(child, tasks);
  }
}

std::vector<Task> own_tasks() {
  std::vector<Task> tasks;
  add_tasks_of(getpid(), tasks);
  return tasks;
}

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

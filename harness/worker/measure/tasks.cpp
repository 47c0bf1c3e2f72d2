#include "harness/worker/measure/tasks.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace jagbench {
namespace {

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

}  // namespace

std::vector<Task> own_tasks() {
  std::vector<Task> tasks;
  add_tasks_of(getpid(), tasks);
  return tasks;
}

}  // namespace jagbench

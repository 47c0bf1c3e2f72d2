#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace jagbench {

/// A thread, as Linux's scheduler knows it.
struct Task {
  pid_t id;
  int last_core = 0;
  /// In the clock's ticks.
  int64_t user_time = 0;
};

/// The threads of this process and of its descendants.
std::vector<Task> own_tasks();

}  // namespace jagbench

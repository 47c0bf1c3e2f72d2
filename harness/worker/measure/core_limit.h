#pragma once

#include <sched.h>
#include <sys/types.h>

#include <map>

namespace jagbench {

/// While it lives, all the threads of this process and of its descendants share so many cores. A
/// backend that starts more threads than it was given then gains nothing by them.
class CoreLimit {
 public:
  explicit CoreLimit(int cores);
  CoreLimit(const CoreLimit&) = delete;
  CoreLimit& operator=(const CoreLimit&) = delete;
  ~CoreLimit();

 private:
  /// Each thread's affinity before. Empty if there were no more cores than the limit.
  std::map<pid_t, cpu_set_t> before_;
};

}  // namespace jagbench

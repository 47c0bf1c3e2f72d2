#pragma once

#include <sys/types.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/text/json_fwd.h"
#include "harness/worker/channel.h"

namespace jagbench {

/// A request got no answer, and its worker is of no further use.
class WorkerFailure : public std::runtime_error {
 public:
  enum class Kind : uint8_t { crashed, timeout, out_of_memory };

  WorkerFailure(Kind why, const std::string& reason) : std::runtime_error(reason), kind(why) {}

  Kind kind;
};

/// For a worker's environment: huge pages for the whole heap. Given only to large buffers they
/// would favour packed layouts over lists, and without them physical placement varies more between
/// runs.
inline constexpr const char* kHugePagesSetting = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1";

/// The supervisor's handle on a worker process, which dies with the handle or with the supervisor.
class Worker {
 public:
  /// Starts this executable again. `environment` holds "NAME=value" defaults, which the user's own
  /// settings override.
  explicit Worker(const std::vector<std::string>& environment = {});
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop(); }

  /// Throws WorkerFailure.
  Json ask(const Json& request, double timeout_seconds);

 private:
  /// Returns the status of `waitpid`.
  int stop();

  pid_t pid_ = -1;
  std::unique_ptr<Channel> channel_;
};

}  // namespace jagbench

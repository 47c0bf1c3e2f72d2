#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness/model/channel.h"
#include "harness/model/plugin.h"
#include "harness/model/text/json_fwd.h"
#include "harness/supervisor/workers/process.h"

namespace jagbench {

/// A request got no answer, and its worker is of no further use.
class WorkerFailure : public std::runtime_error {
 public:
  enum class Kind : uint8_t { crashed, timeout, out_of_memory, unsupported };

  WorkerFailure(Kind why, const std::string& reason) : std::runtime_error(reason), kind(why) {}

  Kind kind;
};

/// For a worker's environment: huge pages for the whole heap. Given only to large buffers they
/// would favour packed layouts over lists, and without them physical placement varies more between
/// runs.
inline constexpr const char* kHugePagesSetting = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1";

/// Importing a framework from a cold network disk can take minutes.
inline constexpr double kWorkerStartSeconds = 300;

/// --timeout is for backends and plug-ins. Our own inputs and oracles get at least this.
inline constexpr double kHarnessSeconds = 1800;

struct WorkerOptions {
  /// As in Process::Command.
  std::vector<std::string> environment{};
  /// Puts it in a process group of its own. A stopped process in ours would bring us a SIGHUP when
  /// the user's shell exits.
  bool pausable = false;
  /// An executable that runs another jagbench, in place of this one.
  std::string command{};
  double start_seconds = kWorkerStartSeconds;
};

/// The supervisor's handle on a worker process, which dies with the handle or with the supervisor.
class Worker {
 public:
  /// Starts a jagbench, or Python if `host` needs it, and has it load `host`. Throws
  /// WorkerFailure.
  explicit Worker(const PluginSet& host = {}, const WorkerOptions& options = {});
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// Throws WorkerFailure.
  Json ask(const Json& request, double timeout_seconds);

  /// For each of the host's plug-ins, what `load_plugin` gave.
  const Json& declared() const { return *declared_; }

  /// Whether it can check repeated calls, sample reuse and read its memory. A gate's base may be a
  /// release that cannot.
  bool audits() const { return audits_; }
  /// From now on, a request fails as out of memory, for `reason`, as soon as the worker has grown
  /// by more than `bytes`.
  void limit_growth(int64_t bytes, std::string reason);

  void pause() const { process_->pause(); }
  void resume() const { process_->resume(); }
  void keep_on(int cpu) const { process_->keep_on(cpu); }

 private:
  void spawn(const PluginSet& host, const WorkerOptions& options);
  std::optional<std::string> receive(Channel::Deadline deadline);
  /// Returns the status of `waitpid`.
  int stop();

  /// Ends after the channel has closed.
  std::optional<Process> process_;
  std::unique_ptr<Channel> channel_;
  std::unique_ptr<Json> declared_;
  bool audits_ = false;
  std::optional<int64_t> most_resident_bytes_;
  std::string why_too_large_;
};

}  // namespace jagbench

#pragma once

#include <map>

#include "harness/supervisor/workers/worker.h"

namespace jagbench {

/// A worker for each host, started when it is first asked.
class Workers {
 public:
  explicit Workers(WorkerOptions options = {}) : options_(std::move(options)) {}

  /// Throws WorkerFailure, after which that host's next worker is a new one. If workers are
  /// pausable, all others are stopped meanwhile: their threads would spin.
  Json ask(const PluginSet& host, const Json& request, double timeout_seconds);
  /// The same for one that is only started.
  Worker& of(const PluginSet& host);

 private:
  WorkerOptions options_;
  std::map<PluginSet, Worker> workers_;
  const Worker* awake_ = nullptr;
};

}  // namespace jagbench

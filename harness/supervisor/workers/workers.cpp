#include "harness/supervisor/workers/workers.h"

#include "harness/model/text/json.h"

namespace jagbench {

Worker& Workers::of(const PluginSet& host) {
  const auto found = workers_.find(host);
  if (found != workers_.end() && &found->second == awake_) return found->second;
  if (options_.pausable && awake_ != nullptr) awake_->pause();
  awake_ = nullptr;
  Worker& worker = workers_.try_emplace(host, host, options_).first->second;
  if (options_.pausable) worker.resume();
  awake_ = &worker;
  return worker;
}

Json Workers::ask(const PluginSet& host, const Json& request, double timeout_seconds) {
  try {
    return of(host).ask(request, timeout_seconds);
  } catch (const WorkerFailure&) {
    awake_ = nullptr;
    workers_.erase(host);
    throw;
  }
}

}  // namespace jagbench

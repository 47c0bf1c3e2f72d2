#include "harness/supervisor/check/case_runner.h"

#include <chrono>

#include "harness/model/protocol.h"
#include "harness/model/text/json.h"

namespace jagbench {
namespace {

/// Each crash of a plug-in in Python costs an import of its framework, and an op has hundreds of
/// cases.
constexpr double kMostSecondsLost = 20;
constexpr double kMostSecondsLostInARow = 120;

}  // namespace

// Checks use more threads than there are cores, and those must not spin while they wait.
CaseRunner::CaseRunner(const Catalog& catalog, double timeout_seconds, Accuracy least,
                       bool expects_crashes)
    : catalog_(catalog),
      timeout_seconds_(timeout_seconds),
      least_(least),
      expects_crashes_(expects_crashes),
      workers_({.environment = {"OMP_WAIT_POLICY=passive", kHugePagesSetting}}) {}

void CaseRunner::take(const GeneratedCase& generated) {
  op_ = generated.input_spec.op;
  input_spec_ = generated.input_spec;
  load_request_ = dump({{"do", "load case"},
                        {"input_spec", input_spec_to_json(generated.input_spec)},
                        {"judge", generated.judge}});
  loaded_.clear();
}

void CaseRunner::take_stored(const std::string& op, const std::string& json) {
  op_ = op;
  input_spec_.reset();
  load_request_ = dump({{"do", "load case"}, {"stored", json}});
  loaded_.clear();
}

Verdict CaseRunner::ask(const PluginSet& host, const std::string& backend,
                        const std::vector<Trial>& trials) {
  backend_answering_ = false;
  // Most plug-ins have few of the ops, and the oracle need not run for the rest.
  if (!host.empty() && input_spec_) {
    const Json declined = workers_.ask(host,
                                       {{"do", "declines"},
                                        {"backend", backend},
                                        {"input_spec", input_spec_to_json(*input_spec_)}},
                                       timeout_seconds_);
    if (!declined["reason"].is_null()) return {Outcome::unsupported, declined["reason"]};
  }
  if (loaded_.insert(host).second) {
    const double fewest_seconds = catalog_.op(op_).plugin.empty() ? kHarnessSeconds : 0;
    workers_.ask(host, Json::parse(load_request_), std::max(fewest_seconds, timeout_seconds_));
  }
  backend_answering_ = true;
  Json request{{"do", "try case"},
               {"backend", backend},
               {"device", trials.at(0).device},
               {"accuracy", least_},
               {"trials", Json::array()}};
  for (const Trial& trial : trials) request["trials"].push_back({trial.layout, trial.threads});
  const Json reply = workers_.ask(host, request, timeout_seconds_);
  Verdict verdict{reply.at("outcome"), reply.at("reason"), std::nullopt, reply.at("accuracy"),
                  reply.at("error_ulps")};
  if (reply.contains("trial"))
    verdict.trial = {reply["trial"][0], reply["trial"][1], trials[0].device};
  return verdict;
}

Verdict CaseRunner::examine(const std::string& backend, const std::vector<Trial>& trials) {
  const PluginSet host = catalog_.host_of(backend, op_);
  Losses& losses = losses_[{backend, op_}];
  gave_up_ = !host.empty() &&
             losses.seconds > (expects_crashes_ ? kMostSecondsLostInARow : kMostSecondsLost);
  if (gave_up_)
    return {Outcome::failed, "not tried, after earlier cases ended in: " + losses.reason};
  const auto start = std::chrono::steady_clock::now();
  try {
    Verdict verdict = ask(host, backend, trials);
    if (expects_crashes_ && verdict.outcome == Outcome::passed) losses = {};
    return verdict;
  } catch (const WorkerFailure& failure) {
    loaded_.erase(host);
    losses.seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    losses.reason = failure.what();
    return after(failure, backend, trials);
  }
}

Verdict CaseRunner::after(const WorkerFailure& failure, const std::string& backend,
                          const std::vector<Trial>& trials) {
  gave_up_ = failure.kind == WorkerFailure::Kind::timeout;
  if (!backend_answering_) return {Outcome::failed, failure.what()};
  if (trials.size() == 1) return {Outcome::failed, failure.what(), trials.front()};
  // The worker could not say which trial it was at. Waiting out a hang again is not worth knowing.
  for (size_t i = 0; !gave_up_ && i < trials.size(); ++i) {
    Verdict verdict = examine(backend, {trials[i]});
    if (verdict.outcome == Outcome::failed && verdict.trial) return verdict;
  }
  return {Outcome::failed, failure.what()};
}

}  // namespace jagbench

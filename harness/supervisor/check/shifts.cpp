#include "harness/supervisor/check/shifts.h"

#include <algorithm>

#include "harness/model/machine.h"
#include "harness/supervisor/workers/plugin_proxies.h"
#include "harness/supervisor/workers/worker.h"

namespace jagbench {
namespace {

constexpr size_t kLongList = 16384;
/// A plug-in that declines this many of a long list's items is taken to decline the list. With far
/// fewer, one that has a least batch would never get it.
constexpr int64_t kProbeItems = 2048;

std::vector<Trial> trials_for(const SuiteCase& test, const SuiteRequest& request) {
  if (request.large) {
    // On a GPU, more than one would mean tiny tiles, and not those that real sizes get.
    const int threads = is_gpu(test.device) ? 1 : std::max(2, this_machine().cores);
    return all_trials(request.layouts.empty() ? std::vector{Layout::contiguous} : request.layouts,
                      request.threads.empty() ? std::vector{threads} : request.threads,
                      test.device);
  }
  return test.generated ? trials_of(*test.generated, request.layouts, request.threads)
                        : all_trials(request.layouts, request.threads, test.device);
}

/// The verdicts that are known without putting `test` itself to a backend.
std::vector<std::optional<Verdict>> foregone_verdicts(const Catalog& catalog,
                                                      const SuiteRequest& request,
                                                      const SuiteCase& test,
                                                      const std::vector<std::string>& backends,
                                                      const Trial& trial, CaseRunner& runner) {
  std::vector<std::optional<Verdict>> verdicts(backends.size());
  for (size_t i = 0; i < backends.size(); ++i) {
    if (!request.wants(test, backends[i])) verdicts[i] = {Outcome::unsupported};
  }
  if (!test.generated || !test.generated->has_one_layout()) return verdicts;
  // Most plug-ins have few of the ops and dtypes, and even describing a long list to them is slow.
  const std::vector<int64_t>& lengths = test.generated->input_spec.lengths.values();
  const bool long_list = lengths.size() > kLongList;
  if (long_list) {
    GeneratedCase few = *test.generated;
    few.input_spec.lengths = Lengths({lengths.end() - kProbeItems, lengths.end()});
    runner.take(few, test.weights);
  }
  for (size_t i = 0; i < backends.size(); ++i) {
    if (verdicts[i]) continue;
    if (test.generated->plugins_only && !is_users(catalog.backend(backends[i]).plugin)) {
      verdicts[i] = {Outcome::unsupported, "this case is only for plug-ins"};
    } else if (long_list && !catalog.backend(backends[i]).plugin.empty()) {
      const Verdict verdict = runner.examine(backends[i], {trial});
      if (verdict.outcome == Outcome::unsupported) verdicts[i] = verdict;
    }
  }
  return verdicts;
}

std::vector<Verdict> try_on_each(const Catalog& catalog, const SuiteRequest& request,
                                 const SuiteCase& test, const std::vector<std::string>& backends,
                                 CaseRunner& runner) {
  const std::vector<Trial> trials = trials_for(test, request);
  const auto foregone = foregone_verdicts(catalog, request, test, backends, trials.front(), runner);
  test.generated ? runner.take(*test.generated, test.weights)
                 : runner.take_stored(test.stored.op, test.stored.json, test.weights, test.device);
  std::vector<Verdict> verdicts;
  verdicts.reserve(backends.size());
  for (size_t i = 0; i < backends.size(); ++i)
    verdicts.push_back(foregone[i] ? *foregone[i] : runner.examine(backends[i], trials));
  return verdicts;
}

}  // namespace

Shifts::Shifts(const Catalog& catalog, const SuiteRequest& request, const Suite& suite,
               Device device)
    : catalog_(catalog), request_(request), backends_(suite.backends), last_(suite.backends) {
  std::map<std::string, Names> by_plugin;
  for (const std::string& name : backends_) by_plugin[catalog.backend(name).plugin].push_back(name);
  // A plug-in's op has a worker of its own too.
  const bool several_workers =
      by_plugin.size() > 1 ||
      std::ranges::any_of(catalog.ops, [](const Op& op) { return !op.plugin.empty(); });
  one_at_a_time_ =
      device == Device::cuda && several_workers && gpu_admits_one_process(catalog, backends_);
  if (!one_at_a_time_) return;
  for (auto& [plugin, names] : by_plugin) earlier_.push_back(std::move(names));
  last_ = std::move(earlier_.back());
  earlier_.pop_back();
}

CaseRunner Shifts::make_runner() const {
  return {catalog_, request_.timeout_seconds, request_.accuracy, request_.expects_crashes,
          one_at_a_time_};
}

void Shifts::run_earlier(const std::vector<const SuiteCase*>& cases) {
  for (const Names& names : earlier_) {
    CaseRunner runner = make_runner();
    for (const SuiteCase* test : cases) add(*test, names, runner, known_[test]);
  }
}

std::vector<Verdict> Shifts::verdicts_on(const SuiteCase& test, CaseRunner& runner) const {
  ByBackend found = earlier_.empty() ? ByBackend() : known_.at(&test);
  add(test, last_, runner, found);
  std::vector<Verdict> verdicts;
  verdicts.reserve(backends_.size());
  for (const std::string& name : backends_) verdicts.push_back(found.at(name));
  return verdicts;
}

void Shifts::add(const SuiteCase& test, const Names& names, CaseRunner& runner,
                 ByBackend& to) const {
  std::vector<Verdict> verdicts = try_on_each(catalog_, request_, test, names, runner);
  for (size_t i = 0; i < names.size(); ++i) to[names[i]] = std::move(verdicts[i]);
}

}  // namespace jagbench

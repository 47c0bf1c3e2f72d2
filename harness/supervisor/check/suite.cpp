#include "harness/supervisor/check/suite.h"

#include <fmt/ranges.h>

#include <future>
#include <map>
#include <mutex>
#include <set>
#include <variant>

#include <algorithm>
#include "harness/model/machine.h"
#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/check/case_runner.h"
#include "harness/supervisor/check/journal.h"
#include "harness/supervisor/check/shifts.h"
#include "harness/supervisor/workers/plugin_proxies.h"
#include "harness/supervisor/workers/worker.h"
#include "suites/cases/stand_ins.h"

namespace jagbench {
namespace {

/// The inputs, a backend's list of them and its own layout of them, of 4.3 GB each, with room to
/// spare.
constexpr int64_t kLargeCaseBytes = 16'000'000'000;
constexpr int kMostWorkers = 16;

bool allows(const std::vector<std::string>& chosen, const std::string& value) {
  return chosen.empty() || std::ranges::count(chosen, value) > 0;
}

bool allows(const SuiteRequest& request, const StoredCase& test) {
  return allows(request.ops, test.op) && allows(request.dtypes, test.dtype) &&
         allows(request.passes, test.pass);
}

std::vector<SuiteCase> stored_cases(const Catalog& catalog, const SuiteRequest& request) {
  std::vector<SuiteCase> cases;
  for (const std::string& path : request.case_files) {
    for (const StoredCase& stored : read_case_file(path)) {
      if (!allows(request, stored)) continue;
      with_context(stored.place, [&] { parse_case(catalog, Json::parse(stored.json)); });
      for (const Device device : request.devices) cases.push_back({stored, std::nullopt, device});
    }
  }
  return cases;
}

void add_made_up_cases(const Catalog& catalog, const SuiteRequest& request, Device device,
                       std::vector<SuiteCase>& cases) {
  const bool any_plugin = std::ranges::any_of(catalog.backends, [&](const Backend& backend) {
    return is_users(backend.plugin) && allows(request.backends, backend.name);
  });
  const auto add = [&](const std::vector<GeneratedCase>& batch) {
    for (const GeneratedCase& generated : batch) {
      if (generated.plugins_only && !any_plugin) continue;
      if (trials_of(generated, request.layouts).empty()) continue;
      const InputSpec& input_spec = generated.input_spec;
      const StoredCase label{.name = generated.name,
                             .op = input_spec.op,
                             .dtype = name_of(input_spec.dtype),
                             .pass = name_of(input_spec.pass)};
      if (allows(request, label)) cases.push_back({label, generated, device});
    }
  };
  for (const Op& op : catalog.ops) {
    const Reference& reference = catalog.reference(op.name);
    if (request.large && op.plugin.empty()) add(large_cases(reference, request.seed));
    if (request.large || !allows(request.ops, op.name)) continue;
    for (const Pass pass : {Pass::forward, Pass::backward, Pass::train}) {
      for (const DType dtype : {DType::f32, DType::f64, DType::bf16, DType::f16, DType::u8}) {
        // No GPU has f64 kernels, and saying so is not worth the oracle's time unless it was
        // asked.
        if (is_gpu(device) && dtype == DType::f64 && request.dtypes.empty()) continue;
        if (!allows(request.dtypes, name_of(dtype)) || !allows(request.passes, name_of(pass)))
          continue;
        add(generated_cases(op, reference, dtype, pass, request.seed, device));
      }
    }
  }
}

/// Leaves out the cases that their op then refuses, such as those whose width a number of heads
/// does not divide. Refuses a parameter that no op takes, and values that leave an op no case.
void set_params(const Catalog& catalog, const Params& params, std::vector<SuiteCase>& cases) {
  std::set<std::string> taken;
  std::map<std::string, std::string> refusals;
  std::vector<SuiteCase> kept;
  for (SuiteCase& test : cases) {
    InputSpec& input_spec = test.generated.value().input_spec;
    for (const auto& [name, fallback] : catalog.op(input_spec.op).defaults) {
      taken.insert(name);
      const auto given = params.find(name);
      if (given == params.end()) continue;
      const bool is_null = std::holds_alternative<std::monostate>(given->second);
      input_spec.params[name] = is_null ? fallback : given->second;
    }
    try {
      catalog.problem(input_spec);
      kept.push_back(std::move(test));
    } catch (const InputError& error) {
      refusals.try_emplace(input_spec.op, error.what());
    }
  }
  for (const auto& entry : params)
    choice_index("parameter", entry.first, {taken.begin(), taken.end()});
  for (const SuiteCase& test : kept) refusals.erase(test.stored.op);
  if (!refusals.empty()) refuse("{}", refusals.begin()->second);
  cases = std::move(kept);
}

std::vector<SuiteCase> cases_of(const Catalog& catalog, const SuiteRequest& request) {
  if (!request.case_files.empty()) {
    if (!request.params.empty()) refuse("--param does not apply to --case, which has its own");
    return stored_cases(catalog, request);
  }
  std::vector<SuiteCase> cases;
  for (const Device device : request.devices) add_made_up_cases(catalog, request, device, cases);
  if (!request.params.empty() && !cases.empty())
    with_context("--param", [&] { set_params(catalog, request.params, cases); });
  return cases;
}

std::vector<SuiteCase> under_each(const Catalog& catalog, const std::set<Weights>& settings,
                                  std::vector<SuiteCase> cases) {
  std::vector<SuiteCase> all;
  for (SuiteCase& test : cases) {
    if (!can_be_constant(catalog.op(test.stored.op), parse_pass(test.stored.pass))) {
      all.push_back(std::move(test));
      continue;
    }
    for (const Weights weights : settings) all.emplace_back(test).weights = weights;
  }
  return all;
}

int workers_for(const SuiteRequest& request, Device device, size_t cases) {
  // Processes take turns on a GPU, and one in exclusive mode admits only the first.
  if (request.large || device == Device::cuda) return 1;
  // A worker spends about half its time waiting for its own threads.
  return std::min({2 * this_machine().cores, kMostWorkers, 1 + static_cast<int>(cases / 8)});
}

/// Finds the cases that plug-ins need not run, having passed one that stands in. A plug-in may lack
/// any variant, so that is known only as the suite runs. Thread-safe.
class StandIns {
 public:
  using Promise = std::promise<std::vector<Verdict>>;

  StandIns(const Catalog& catalog, const std::vector<std::string>& backends)
      : catalog_(catalog), backends_(backends) {}

  /// To be called as each case is dealt, before the next one is. Its worker then keeps the promise.
  Promise deal(const SuiteCase& test) {
    Promise promise;
    const std::lock_guard lock(mutex_);
    dealt_[{test.stored.name, test.weights}] = promise.get_future();
    return promise;
  }

  /// Stand-ins are dealt before their case, and this waits for their verdicts, so that the answer
  /// does not depend on which worker was faster.
  bool is_redundant(const GeneratedCase& test, Weights weights) {
    const std::string& op = test.input_spec.op;
    for (const std::string& name : stand_ins_for(test, catalog_.op(op), catalog_.reference(op))) {
      std::unique_lock lock(mutex_);
      const auto found = dealt_.find({name, weights});
      if (found == dealt_.end()) continue;
      const std::shared_future verdicts = found->second;
      lock.unlock();
      if (spares_every_backend(verdicts.get(), test)) return true;
    }
    return false;
  }

 private:
  bool spares_every_backend(const std::vector<Verdict>& verdicts, const GeneratedCase& test) const {
    for (size_t i = 0; i < verdicts.size(); ++i) {
      const bool spared = is_users(catalog_.backend(backends_[i]).plugin)
                              ? verdicts[i].outcome == Outcome::passed
                              : test.plugins_only;
      if (!spared) return false;
    }
    return !verdicts.empty();
  }

  const Catalog& catalog_;
  const std::vector<std::string>& backends_;
  std::mutex mutex_;
  std::map<std::pair<std::string, Weights>, std::shared_future<std::vector<Verdict>>> dealt_;
};

void require_large_can_run(const SuiteRequest& request) {
  if (!request.case_files.empty()) refuse("--large and --case cannot both be given");
  if (std::ranges::count(request.devices, Device::cuda_sim) > 0)
    refuse("--large is too large for cuda-sim");
  for (const Layout layout : request.layouts) {
    if (layout == Layout::expanded || layout == Layout::strided)
      refuse("--large has no layout {}", quote(name_of(layout)));
  }
  const int64_t available = free_memory_bytes();
  if (available < kLargeCaseBytes) {
    refuse("--large needs {} of memory, and {} is free", format_bytes(kLargeCaseBytes),
           format_bytes(static_cast<double>(available)));
  }
}

/// A journal holds only for one version of the plug-ins that bring its ops.
Names ops_to_vouch_for(const Catalog& catalog, const SuiteRequest& request) {
  if (request.journal.empty()) return {};
  return request.ops.empty() ? names_of(catalog.ops) : request.ops;
}

bool are_alike(const StoredCase& a, const StoredCase& b) {
  return a.op == b.op && a.pass == b.pass && a.dtype == b.dtype;
}

}  // namespace

std::string case_setting(Device device, Weights weights) {
  Names unusual;
  if (device != Device::cpu) unusual.emplace_back(name_of(device));
  if (weights == Weights::constant) unusual.emplace_back("constant weights");
  return unusual.empty() ? "" : fmt::format(" ({})", fmt::join(unusual, ", "));
}

Suite run_suite(const Catalog& catalog, const SuiteRequest& request,
                const SuiteObserver& observer) {
  if (request.large) require_large_can_run(request);
  Suite suite{request.backends.empty() ? catalog.usual_backends() : request.backends, {}};
  Journal::Circumstances circumstances{
      describe_plugins(catalog, suite.backends, ops_to_vouch_for(catalog, request)), {}};
  for (const Device device : request.devices) {
    if (!is_gpu(device)) continue;
    const PluginSet plugins =
        device == Device::cuda ? plugins_for_probe(catalog, suite.backends) : PluginSet();
    circumstances.gpus.push_back(probe_gpu(device, false, plugins).name);
  }
  suite.cases = under_each(catalog, request.weights, cases_of(catalog, request));
  std::erase_if(suite.cases, [&](const SuiteCase& test) {
    return std::ranges::none_of(suite.backends,
                                [&](const std::string& name) { return request.wants(test, name); });
  });
  std::optional<Journal> journal;
  if (!request.journal.empty() && !suite.cases.empty())
    journal.emplace(request, suite, circumstances);
  std::mutex mutex;
  size_t started = 0;
  for (const Device device : request.devices) {
    Shifts shifts(catalog, request, suite, device);
    std::vector<const SuiteCase*> to_try;
    for (const SuiteCase& test : suite.cases) {
      if (test.device == device && (!journal || journal->verdicts_of(test).empty()))
        to_try.push_back(&test);
    }
    shifts.run_earlier(to_try);
    CaseScheduler scheduler(suite.cases, device,
                            CaseScheduler::Seconds(request.timeout_seconds / 4));
    StandIns stand_ins(catalog, suite.backends);
    const auto next_case = [&](std::optional<size_t>& held,
                               StandIns::Promise& promise) -> SuiteCase* {
      const std::lock_guard lock(mutex);
      held = scheduler.next(held, CaseScheduler::Clock::now());
      if (!held) return nullptr;
      observer(started++, suite.cases.size(), suite.cases[*held].stored.op);
      promise = stand_ins.deal(suite.cases[*held]);
      return &suite.cases[*held];
    };
    const auto work = [&] {
      CaseRunner runner = shifts.make_runner();
      std::optional<size_t> held;
      StandIns::Promise promise;
      while (SuiteCase* test = next_case(held, promise)) {
        try {
          if (journal) test->verdicts = journal->verdicts_of(*test);
          // A caller that picks the cases, as a gate does, compares each with another version's.
          if (test->verdicts.empty() &&
              (request.wanted || !test->generated ||
               !stand_ins.is_redundant(*test->generated, test->weights))) {
            test->verdicts = shifts.verdicts_on(*test, runner);
            if (journal) journal->add(*test);
          }
        } catch (...) {
          promise.set_exception(std::current_exception());
          throw;
        }
        promise.set_value(test->verdicts);
      }
    };
    std::vector<std::future<void>> helpers;
    for (int helper = 1; helper < workers_for(request, device, suite.cases.size()); ++helper)
      helpers.push_back(std::async(std::launch::async, work));
    work();
    for (std::future<void>& helper : helpers) helper.get();
  }
  observer(suite.cases.size(), suite.cases.size(), "");
  std::erase_if(suite.cases, [](const SuiteCase& test) { return test.verdicts.empty(); });
  return suite;
}

CaseScheduler::CaseScheduler(std::span<const SuiteCase> cases, Device device, Seconds patience)
    : patience_(patience) {
  for (size_t i = 0; i < cases.size(); ++i) {
    if (cases[i].device != device) continue;
    const bool continues =
        !runs_.empty() && runs_.back().end == i && are_alike(cases[i - 1].stored, cases[i].stored);
    if (!continues) runs_.push_back({i, i});
    ++runs_.back().end;
  }
}

std::optional<size_t> CaseScheduler::next(std::optional<size_t> previous, Clock::time_point now) {
  auto run = previous ? std::ranges::upper_bound(runs_, *previous, {}, &Run::end) : runs_.end();
  if (run == runs_.end() || run->left() == 0) {
    run = std::ranges::find_if(runs_, [&](const Run& other) {
      return other.left() > 0 && (!other.last_dealt || now - *other.last_dealt > patience_);
    });
  }
  // Every run has its worker, so this one helps with the longest.
  if (run == runs_.end()) run = std::ranges::max_element(runs_, {}, &Run::left);
  if (run == runs_.end() || run->left() == 0) return std::nullopt;
  run->last_dealt = now;
  return run->next++;
}

}  // namespace jagbench

#include "harness/check/suite.h"

#include "harness/check/case_file.h"
#include "harness/text/json.h"
#include "harness/worker/protocol.h"
#include "harness/worker/worker.h"
#include "suites/cases/generated.h"

namespace jagbench {
namespace {

constexpr double kLoadSeconds = 1800;

struct SuiteCase {
  std::string name;
  std::string op;
  Json load_request;
};

bool allows(const std::vector<std::string>& chosen, const std::string& value) {
  return chosen.empty() || std::ranges::count(chosen, value) > 0;
}

std::vector<SuiteCase> stored_cases(const Catalog& catalog, const SuiteRequest& request) {
  std::vector<SuiteCase> cases;
  for (const std::string& path : request.case_files) {
    for (const StoredCase& stored : read_case_file(path)) {
      if (!allows(request.ops, stored.op) || !allows(request.dtypes, stored.dtype) ||
          !allows(request.passes, stored.pass)) {
        continue;
      }
      with_context(stored.place, [&] { parse_case(catalog, Json::parse(stored.json)); });
      cases.push_back({stored.name, stored.op, {{"do", "load case"}, {"stored", stored.json}}});
    }
  }
  return cases;
}

std::vector<SuiteCase> made_up_cases(const Catalog& catalog, const SuiteRequest& request) {
  std::vector<SuiteCase> cases;
  const std::vector<std::string> dtypes =
      request.dtypes.empty() ? std::vector<std::string>{"f32"} : request.dtypes;
  for (const Op& op : catalog.ops) {
    if (!allows(request.ops, op.name)) continue;
    for (const std::string& dtype : dtypes) {
      for (const GeneratedCase& generated :
           generated_cases(catalog.reference(op.name), parse_dtype(dtype), request.seed)) {
        cases.push_back({generated.name,
                         op.name,
                         {{"do", "load case"}, {"recipe", recipe_to_json(generated.recipe)}}});
      }
    }
  }
  return cases;
}

/// Keeps a worker going, with the case in hand loaded.
class Examiner {
 public:
  explicit Examiner(const SuiteRequest& request)
      : threads_(request.threads.empty() ? conformance_thread_counts() : request.threads),
        timeout_seconds_(request.timeout_seconds) {}

  Verdict examine(const SuiteCase& test, const std::string& backend) {
    try {
      // Checks use more threads than there are cores, and those must not spin while they wait.
      if (!worker_) worker_.emplace(std::vector<std::string>{"OMP_WAIT_POLICY=passive"});
      if (loaded_ != &test)
        worker_->ask(test.load_request, std::max(kLoadSeconds, timeout_seconds_));
      loaded_ = &test;
      const Json reply = worker_->ask(
          {{"do", "try case"}, {"backend", backend}, {"threads", threads_}}, timeout_seconds_);
      const size_t outcome = choice_index("status", string_of(reply["status"]), outcome_names());
      return {static_cast<Outcome>(outcome), reply["reason"]};
    } catch (const WorkerFailure& failure) {
      worker_.reset();
      loaded_ = nullptr;
      return {Outcome::failed, failure.what()};
    }
  }

 private:
  std::vector<int> threads_;
  double timeout_seconds_;
  std::optional<Worker> worker_;
  const SuiteCase* loaded_ = nullptr;
};

}  // namespace

std::vector<CaseResult> run_suite(const Catalog& catalog, const SuiteRequest& request,
                                  const SuiteObserver& observer) {
  const std::vector<SuiteCase> cases =
      request.case_files.empty() ? made_up_cases(catalog, request) : stored_cases(catalog, request);
  const std::vector<std::string> backends =
      request.backends.empty() ? names_of(catalog.backends) : request.backends;
  Examiner examiner(request);
  std::vector<CaseResult> results;
  for (size_t done = 0; done < cases.size(); ++done) {
    const SuiteCase& test = cases[done];
    observer(done, cases.size(), test.op);
    for (const std::string& backend : backends) {
      results.push_back({test.name, test.op, backend, examiner.examine(test, backend)});
    }
  }
  observer(cases.size(), cases.size(), "");
  return results;
}

}  // namespace jagbench

#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <chrono>
#include <span>
#include "harness/model/case_file.h"
#include "harness/model/trial.h"

namespace jagbench {

struct SuiteCase;

/// What `check` was asked for. An empty list means no restriction.
struct SuiteRequest {
  std::vector<std::string> case_files;  ///< Without any, the generated cases.
  bool large = false;                   ///< The large cases in place of the usual ones.
  std::vector<std::string> ops;
  std::vector<std::string> backends;
  std::vector<Device> devices{Device::cpu};
  std::vector<std::string> dtypes;
  std::vector<std::string> passes;
  std::vector<Layout> layouts;
  std::vector<int> threads;
  /// A case whose weights can be constant is run under each of these, and any other once.
  std::set<Weights> weights{Weights::changing};
  /// They replace those of the generated cases, for the ops that take them.
  Params params{};
  uint64_t seed = 0;
  double timeout_seconds = 0;
  Accuracy accuracy = Accuracy::ordinary;
  /// If set, a pair that it rejects is not tried, and is `unsupported` with no reason. It is called
  /// from several threads.
  std::function<bool(const SuiteCase& test, const std::string& backend)> wanted = nullptr;
  /// Whether some crashes are already known, so that they must not use up the other cases' time.
  bool expects_crashes = false;
  /// If not empty, the file of a `Journal`. The cases that it holds are not tried again.
  std::string journal{};

  bool wants(const SuiteCase& test, const std::string& backend) const {
    return !wanted || wanted(test, backend);
  }
};

/// A case of the suite, from a file or generated.
struct SuiteCase {
  StoredCase stored;  ///< If generated, without its JSON and its file.
  std::optional<GeneratedCase> generated;
  Device device;
  Weights weights = Weights::changing;
  /// One for each of `Suite::backends`.
  std::vector<Verdict> verdicts{};
};

/// What is unusual in how a case is run, to follow a name, as in " (cuda)". It may be empty.
std::string case_setting(Device device, Weights weights);

struct Suite {
  std::vector<std::string> backends;
  std::vector<SuiteCase> cases;
};

/// Told as cases start, and at the end, how many are done.
using SuiteObserver = std::function<void(size_t done, size_t total, const std::string& next)>;

/// Tries every case on every backend in workers, so that a crash or a hang fails only its own pair.
/// A malformed case is refused before any is run.
Suite run_suite(const Catalog& catalog, const SuiteRequest& request, const SuiteObserver& observer);

/// Says which case each worker tries next. A worker keeps to one run of cases with the same op,
/// pass and dtype, since a backend that compiles must do so in every worker that meets them.
/// Not thread-safe.
class CaseScheduler {
 public:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  /// Deals the cases that are for `device`. A run whose worker has not come back for `patience`
  /// goes to another, so that a hang holds up only its own case.
  CaseScheduler(std::span<const SuiteCase> cases, Device device, Seconds patience);

  /// The index of a case for the worker that was last dealt `previous`. Empty once all are dealt.
  std::optional<size_t> next(std::optional<size_t> previous, Clock::time_point now);

 private:
  struct Run {
    size_t next;
    size_t end;
    std::optional<Clock::time_point> last_dealt{};

    size_t left() const { return end - next; }
  };

  std::vector<Run> runs_;
  Seconds patience_;
};

}  // namespace jagbench

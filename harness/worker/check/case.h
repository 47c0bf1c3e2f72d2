#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/model/catalog.h"
#include "harness/worker/check/expectation.h"
#include "harness/worker/check/layouts.h"
#include "suites/cases/generated.h"

namespace jagbench {

/// Inputs, and what must come of them.
struct Question {
  Values inputs;
  Expectation expectation;
};

/// What a backend must still get right after a case's first calls.
struct FollowUp {
  /// How many more calls the same execution gets.
  int64_t repeats = 0;
  /// Whether more executions follow, with the same addresses, item count and total rows.
  bool other_lengths = false;

  bool is_empty() const { return repeats == 0 && !other_lengths; }
};

/// One call of an op, ready to be tried on any backend.
struct Case {
  /// Empty if the op refused the inputs, which only a case that expects an error allows.
  std::optional<Problem> problem;
  bool expect_error = false;
  std::optional<Question> given;
  /// Other values of the same shapes, for a second call at the same addresses.
  std::optional<Question> renewed;
  /// Values that repeat along a dim, so that they can be laid out with a stride of 0.
  std::optional<Question> expanded;
  FollowUp follow_up;
  /// The executions that `follow_up.other_lengths` asks for.
  std::vector<std::pair<Problem, Question>> other_lengths;
};

/// A case of `inputs`, judged by the oracle.
Case make_case(const Catalog& catalog, const Problem& problem, Values inputs,
               Terms terms = Terms::any, FollowUp follow_up = {});
Case make_case(const Catalog& catalog, const InputSpec& input_spec, Judge judge = Judge::oracle);

/// One way of putting a case to a backend.
struct Trial {
  Layout layout = Layout::contiguous;
  /// On a GPU, more than 1 means that the work is cut into tiny tiles.
  int threads = 1;
  Device device = Device::cpu;
};

/// Each of `layouts` at each of `threads`. Where a list is empty: every layout; 1, 2 and 7 threads,
/// or on a GPU 1 and 2.
std::vector<Trial> all_trials(const std::vector<Layout>& layouts = {},
                              const std::vector<int>& threads = {}, Device device = Device::cpu);
/// Every layout once, and each of 1, 2 and 7 threads at least once. Which goes with which depends
/// on `name`. On a GPU, where most layouts are copied at load, one list and one packed layout.
std::vector<Trial> rotating_trials(const std::string& name, Device device = Device::cpu);
/// Those of a generated case, given the lists that were asked for. There are none if the case has
/// one layout, which is `packed`, and `layouts` leaves that out.
std::vector<Trial> trials_of(const GeneratedCase& generated,
                             const std::vector<Layout>& layouts = {},
                             const std::vector<int>& threads = {});

enum class Outcome : uint8_t { passed, failed, unsupported };

/// In the order of the enumeration.
const std::vector<std::string>& outcome_names();

struct Verdict {
  Outcome outcome = Outcome::passed;
  std::string reason{};
  /// The one that failed, if one did.
  std::optional<Trial> trial{};
  /// If it passed: the lowest grade of its calls, and their largest error.
  Accuracy accuracy = Accuracy::tight;
  double error_ulps = 0;
};

/// Tries `backend` on poisoned and guarded memory, until a trial fails. All trials must be on one
/// device. A backend that refuses only some of them passes, with the first refusal as the reason. A
/// DeviceFault is passed on, since the process can do no more there.
Verdict try_case(const Case& test, const Backend& backend, const std::vector<Trial>& trials,
                 Accuracy least = Accuracy::tight);

}  // namespace jagbench

#pragma once

#include <optional>
#include <vector>

#include "harness/model/case_file.h"
#include "harness/model/catalog.h"
#include "harness/model/trial.h"
#include "harness/worker/check/expectation.h"
#include "harness/worker/check/layouts.h"
#include "suites/cases/generated.h"

namespace jagbench {

/// Inputs, and what must come of them.
struct Question {
  Values inputs;
  Expectation expectation;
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
  /// If they are constant, `renewed` has those of `given`.
  Weights weights = Weights::changing;
  /// The executions that `follow_up.other_lengths` asks for.
  std::vector<std::pair<Problem, Question>> other_lengths;
};

/// A case of `inputs`, judged by the oracle.
Case make_case(const Catalog& catalog, const Problem& problem, Values inputs,
               Terms terms = Terms::any, FollowUp follow_up = {},
               Weights weights = Weights::changing);
Case make_case(const Catalog& catalog, const InputSpec& input_spec, Judge judge = Judge::oracle,
               Weights weights = Weights::changing);
Case make_case(const Catalog& catalog, ParsedCase parsed, Weights weights = Weights::changing);

/// Tries `backend` on poisoned and guarded memory, until a trial fails. All trials must be on one
/// device. A backend that refuses only some of them passes, with the first refusal as the reason. A
/// DeviceFault is passed on, since the process can do no more there.
Verdict try_case(const Case& test, const Backend& backend, const std::vector<Trial>& trials,
                 Accuracy least = Accuracy::tight);

}  // namespace jagbench

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/catalog.h"
#include "harness/check/expectation.h"
#include "suites/cases/recipe.h"

namespace jagbench {

/// One call of an op and what must come of it, ready to be tried on any backend.
struct Case {
  Values inputs;
  /// The call must be refused.
  bool expect_error = false;
  /// Empty if the op refused the inputs, for the reason in `refusal`.
  std::optional<Problem> problem;
  std::string refusal;
  std::optional<Expectation> expectation;
  /// Why no backend can be asked, if none can.
  std::optional<std::string> unsupported;
};

Case make_case(const Catalog& catalog, const Recipe& recipe);

enum class Outcome : uint8_t { passed, failed, unsupported };

/// In the order of the enumeration.
const std::vector<std::string>& outcome_names();

struct Verdict {
  Outcome outcome = Outcome::passed;
  std::string reason{};
};

/// One thread, the usual split in two, and more threads than most cases have items.
const std::vector<int>& conformance_thread_counts();

/// Tries `backend` at each thread count, on poisoned and guarded memory.
Verdict try_case(const Case& test, const Backend& backend, const std::vector<int>& thread_counts);

}  // namespace jagbench

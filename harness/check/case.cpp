#include "harness/check/case.h"

#include "harness/check/subject.h"

namespace jagbench {
namespace {

Context strict_context(const Problem& problem, int threads) {
  // Even a tiny launch is shared among all threads, unless a loop would make thousands of them.
  const double smallest_share_ns = problem.batch() <= 64 ? 1 : 200;
  return {.allocator = Allocator({.poison = true, .guards = true}),
          .threads = {threads, smallest_share_ns}};
}

std::optional<std::string> find_fault(const Case& test, const Backend& backend, int threads) {
  try {
    Subject subject(backend, *test.problem, strict_context(*test.problem, threads), Timing::op,
                    test.inputs);
    if (auto fault = subject.checked_call(test.inputs, *test.expectation)) return fault;
    if (auto fault = subject.checked_call(test.inputs, *test.expectation)) {
      return "on a second call, " + *fault;
    }
    return std::nullopt;
  } catch (const std::exception& error) {
    return fmt::format("threw: {}", error.what());
  }
}

}  // namespace

Case make_case(const Catalog& catalog, const Recipe& recipe) {
  const Reference& reference = catalog.reference(recipe.op);
  Case test;
  test.problem = problem_of(recipe, catalog.op(recipe.op), reference);
  test.inputs = make_inputs(recipe, reference);
  test.expectation.emplace(*test.problem, reference, test.inputs);
  return test;
}

const std::vector<std::string>& outcome_names() {
  static const std::vector<std::string> names{"passed", "failed", "unsupported"};
  return names;
}

const std::vector<int>& conformance_thread_counts() {
  static const std::vector<int> counts{1, 2, 7};
  return counts;
}

Verdict try_case(const Case& test, const Backend& backend, const std::vector<int>& thread_counts) {
  if (test.unsupported) return {Outcome::unsupported, *test.unsupported};
  if (test.expect_error) {
    return test.problem ? Verdict{Outcome::failed, "the inputs were not refused"} : Verdict{};
  }
  if (auto reason = backend.why_unsupported(*test.problem)) return {Outcome::unsupported, *reason};
  for (const int threads : thread_counts) {
    if (auto fault = find_fault(test, backend, threads)) {
      return {Outcome::failed,
              fmt::format("{} ({} thread{})", *fault, threads, threads == 1 ? "" : "s")};
    }
  }
  return {};
}

}  // namespace jagbench

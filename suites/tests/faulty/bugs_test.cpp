#include "suites/tests/faulty/bugs.h"

#include "harness/check/case.h"
#include "suites/tests/support.h"

namespace jagbench::faulty {
namespace {

/// The first failure among the cases and trials that `jagbench check` runs by default.
std::optional<std::string> first_failure(const Bug& bug, bool present) {
  const Catalog catalog;
  const Backend backend = bug.make(present);
  for (const char* dtype : {"f32", "f64", "bf16", "f16", "u8"}) {
    for (const GeneratedCase& generated :
         generated_cases(catalog.reference(bug.op), parse_dtype(dtype), bug.pass, 0)) {
      const Case test = make_case(catalog, generated.recipe, generated.judge);
      const Verdict verdict = try_case(test, backend, rotating_trials(generated.name));
      if (verdict.outcome != Outcome::passed) return generated.name + ": " + verdict.reason;
    }
  }
  return std::nullopt;
}

class PlantedBug : public testing::TestWithParam<size_t> {};

TEST_P(PlantedBug, IsCaughtAndItsTwinWithoutTheBugPasses) {
  const Bug bug = all_bugs()[GetParam()];
  EXPECT_EQ(first_failure(bug, false), std::nullopt);
  const auto failure = first_failure(bug, true);
  ASSERT_NE(failure, std::nullopt);
  std::cout << bug.name << " was caught by " << *failure << '\n';
}

INSTANTIATE_TEST_SUITE_P(Check, PlantedBug, testing::Range<size_t>(0, all_bugs().size()),
                         [](const auto& test) {
                           std::string name = all_bugs()[test.param].name;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace jagbench::faulty

#include "suites/tests/faulty/bugs.h"

#include "harness/worker/check/case.h"
#include "suites/tests/support.h"

namespace jagbench::faulty {
namespace {

class PlantedBug : public testing::TestWithParam<size_t> {};

/// By the cases and trials that `jagbench check` runs on a plug-in by default.
TEST_P(PlantedBug, IsCaughtByACaseThatItsTwinWithoutTheBugPasses) {
  const Catalog catalog;
  const Bug bug = all_bugs()[GetParam()];
  const Backend faulty = bug.make(true);
  const Backend twin = bug.make(false);
  std::vector<GeneratedCase> cases;
  for (const char* dtype : {"f32", "bf16", "f64", "f16", "u8"}) {
    std::ranges::move(generated_cases(catalog.op(bug.op), catalog.reference(bug.op),
                                      parse_dtype(dtype), bug.pass, 0),
                      std::back_inserter(cases));
  }
  // The likeliest cases come first, which saves time and changes no verdict.
  std::ranges::stable_partition(cases, [&](const GeneratedCase& generated) {
    return generated.has_one_layout() == bug.needs_size && !generated.plugins_only &&
           !(bug.needs_other_variant && generated.input_spec.variant.empty());
  });
  for (const GeneratedCase& generated : cases) {
    if (bug.dtype && generated.input_spec.dtype != *bug.dtype) continue;
    const Case test = make_case(catalog, generated.input_spec, generated.judge);
    const std::vector<Trial> trials = trials_of(generated);
    const Verdict verdict = try_case(test, faulty, trials, bug.least);
    if (verdict.outcome == Outcome::passed) continue;
    const Verdict without = try_case(test, twin, trials);
    EXPECT_EQ(without.outcome, Outcome::passed) << generated.name << ": " << without.reason;
    std::cout << bug.name << " was caught by " << generated.name << ": " << verdict.reason << '\n';
    return;
  }
  FAIL() << "no case caught it";
}

INSTANTIATE_TEST_SUITE_P(Check, PlantedBug, testing::Range<size_t>(0, all_bugs().size()),
                         [](const auto& test) {
                           std::string name = all_bugs()[test.param].name;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

}  // namespace
}  // namespace jagbench::faulty

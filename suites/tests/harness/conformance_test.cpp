#include "harness/check/case.h"
#include "impl/kernels/cpu/simd.h"
#include "suites/cases/generated.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

/// The cases of `jagbench check`, for each op and each instruction set that this CPU can run.
class Conformance : public testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  void SetUp() override { cpu::use_simd_target(std::get<1>(GetParam())); }
  void TearDown() override { cpu::use_simd_target(cpu::simd_targets().front()); }
};

TEST_P(Conformance, EveryBackendAgreesWithTheOracle) {
  const Catalog catalog;
  const auto cases = generated_cases(catalog.reference(std::get<0>(GetParam())), DType::f32, 0);
  ASSERT_FALSE(cases.empty());
  for (const GeneratedCase& generated : cases) {
    const Case test = make_case(catalog, generated.recipe);
    for (const Backend& backend : catalog.backends) {
      const Verdict verdict = try_case(test, backend, conformance_thread_counts());
      EXPECT_EQ(verdict.outcome, Outcome::passed)
          << generated.name << " on " << backend.name << ": " << verdict.reason;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, Conformance,
                         testing::Combine(testing::ValuesIn(names_of(builtin_ops())),
                                          testing::ValuesIn(cpu::simd_targets())),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::get<1>(test.param);
                         });

}  // namespace
}  // namespace jagbench

// A sample of `jagbench check` that is small enough to run under an emulator.

#include "harness/worker/check/case.h"
#include "impl/kernels/cpu/simd.h"
#include "suites/cases/generated.h"
#include "suites/tests/sampling.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

constexpr size_t kOneCaseIn = 4;

/// Without this, a build that fell back to portable code would pass.
TEST(Emulated, KernelsUseNeon) { EXPECT_THAT(cpu::simd_targets().front(), HasSubstr("NEON")); }

/// Evenly spaced, from a place that the seed chooses. It is empty only if the op has no such cases.
std::vector<GeneratedCase> sampled_cases(const Catalog& catalog, const std::string& op, DType dtype,
                                         Pass pass) {
  std::vector<GeneratedCase> all =
      generated_cases(catalog.op(op), catalog.reference(op), dtype, pass, 0);
  std::erase_if(all, [](const GeneratedCase& generated) {
    return generated.plugins_only || generated.judge != Judge::oracle;
  });
  if (all.empty()) return {};
  Random random(stable_hash(sample_seed()), all.front().name);
  std::vector<GeneratedCase> sample;
  for (size_t i = random.next() % std::min(kOneCaseIn, all.size()); i < all.size(); i += kOneCaseIn)
    sample.push_back(all[i]);
  return sample;
}

/// The oracle is most of the time, so each case gets one call, on one backend and in one layout.
void expect_conforming(const Catalog& catalog, const GeneratedCase& generated) {
  const Weights weights = taken_in_turn(std::vector{Weights::changing, Weights::constant}, 1,
                                        "weights of " + generated.name)
                              .front();
  const Case test = make_case(catalog, generated.input_spec, Judge::one_call, weights);
  std::vector<Trial> trials = trials_of(generated);
  std::erase_if(trials, [](const Trial& trial) { return trial.layout == Layout::expanded; });
  const std::string backend =
      taken_in_turn(catalog.usual_backends(), 1, "backend of " + generated.name).front();
  const Verdict verdict =
      try_case(test, catalog.backend(backend), taken_in_turn(trials, 1, generated.name));
  EXPECT_EQ(verdict.outcome, Outcome::passed) << generated.name << " on " << backend << ", with "
                                              << name_of(weights) << " weights: " << verdict.reason;
}

using EmulatedConformance = testing::TestWithParam<std::string>;

TEST_P(EmulatedConformance, EveryDtypeAndPassAgreesWithTheOracle) {
  const Catalog catalog;
  const std::string& op = GetParam();
  for (const Pass pass : {Pass::forward, Pass::backward, Pass::train}) {
    for (const std::string& name : dtype_names()) {
      const DType dtype = parse_dtype(name);
      const bool offered =
          catalog.op(op).has(pass) &&
          std::ranges::any_of(catalog.reference(op).variants, [&](const Variant& variant) {
            return variant.has(dtype) && (pass == Pass::forward || variant.backward);
          });
      const std::vector<GeneratedCase> sample = sampled_cases(catalog, op, dtype, pass);
      EXPECT_EQ(!sample.empty(), offered) << name << " " << name_of(pass);
      for (const GeneratedCase& generated : sample) expect_conforming(catalog, generated);
    }
  }
}

/// The generated cases are too narrow to cross the matrix kernels' blocks of depth and of columns.
TEST(Emulated, WideMatricesCrossEveryBlock) {
  const Catalog catalog;
  for (const char* op : {"linear", "bmm"}) {
    for (const auto& [dim, dtype] : {std::pair(272, DType::f32), {259, DType::bf16}}) {
      expect_conforming(catalog, {fmt::format("{} at dim {}", op, dim),
                                  {.op = op,
                                   .dtype = dtype,
                                   .pass = Pass::train,
                                   .lengths = Lengths({3, 34}),
                                   .dim = dim}});
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, EmulatedConformance, testing::ValuesIn(names_of(builtin_ops())),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace jagbench

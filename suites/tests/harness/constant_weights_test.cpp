#include "harness/worker/check/backend_instance.h"
#include "harness/worker/check/case.h"
#include "harness/worker/check/constants.h"
#include "suites/cases/generated.h"
#include "suites/tests/sampling.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

Names ops_with_weights() {
  Names names;
  for (const Op& op : builtin_ops()) {
    if (op.has_weights) names.push_back(op.name);
  }
  return names;
}

class WithConstantWeights : public testing::TestWithParam<std::string> {};

/// The first execution packs the weights, and another strategy then finds them packed.
TEST_P(WithConstantWeights, TwoExecutionsShareThemAndAgreeWithTheOracle) {
  const Catalog catalog;
  const Op& op = catalog.op(GetParam());
  size_t count = 0;
  for (const DType dtype : {DType::f32, DType::f64, DType::bf16, DType::f16}) {
    for (const GeneratedCase& generated :
         generated_cases(op, catalog.reference(op.name), dtype, Pass::forward, 0)) {
      if (generated.plugins_only || generated.has_one_layout()) continue;
      if (!is_one_in(kSanitized ? 24 : 8, generated.name)) continue;
      const Case test =
          make_case(catalog, generated.input_spec, generated.judge, Weights::constant);
      const ConstantWeights shared = fresh_constants(test.problem.value(), Weights::constant);
      ASSERT_FALSE(shared.empty());
      Names backends;
      for (const Backend& backend : catalog.backends) {
        if (is_tested_on(backend, *test.problem)) backends.push_back(backend.name);
      }
      int threads = 0;
      for (const std::string& name : taken_in_turn(backends, 2, generated.name)) {
        ++threads;
        const Question& given = test.given.value();
        BackendInstance instance(catalog.backend(name), *test.problem,
                                 {.allocator = Allocator({.poison = true, .guards = true}),
                                  .threads = {threads, 1.0},
                                  .constants = shared},
                                 threads == 1 ? Timing::op : Timing::end_to_end, Layout::contiguous,
                                 given.inputs);
        for (const Question* question : {&given, test.renewed ? &*test.renewed : &given}) {
          if (question != &given) instance.replace_inputs(question->inputs);
          ASSERT_EQ(
              instance.checked_call(question->inputs, question->expectation).fault.value_or(""), "")
              << generated.name << " on " << name;
        }
        ++count;
      }
    }
  }
  EXPECT_GT(count, kSanitized ? 0 : 8);
}

INSTANTIATE_TEST_SUITE_P(Ops, WithConstantWeights, testing::ValuesIn(ops_with_weights()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace jagbench

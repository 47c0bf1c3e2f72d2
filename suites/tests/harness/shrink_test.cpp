#include "harness/supervisor/check/shrink.h"

#include "harness/model/case_file.h"
#include "harness/model/text/json.h"
#include "harness/worker/check/case.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

Example example_of(const Catalog& catalog, const InputSpec& input_spec) {
  const Case test = make_case(catalog, input_spec);
  return {*test.problem, test.given->inputs};
}

TEST(Shrink, KeepsOnlyWhatTheFailureNeeds) {
  const Catalog catalog;
  const Example big = example_of(
      catalog,
      {.op = "linear", .pass = Pass::backward, .lengths = Lengths({30, 2, 0, 77, 9}), .dim = 40});
  const Example small = shrink(big, [](const Example& example) {
    return example.problem.lengths.longest() >= 33 && example.problem.input("x").shape[0] >= 9;
  });
  EXPECT_THAT(small.problem.lengths.values(), ElementsAre(33));
  EXPECT_EQ(small.problem.input("weight").shape, (Dims{9, 9}));
}

TEST(Shrink, FindsALimitOnALongDimByBisection) {
  const Catalog catalog;
  const Example big = example_of(catalog, {.op = "sum", .lengths = Lengths({69633}), .dim = 3});
  int tries = 0;
  const Example small = shrink(big, [&](const Example& example) {
    ++tries;
    return example.problem.lengths.longest() > 8192;
  });
  EXPECT_THAT(small.problem.lengths.values(), ElementsAre(8193));
  EXPECT_LT(tries, 100);
}

TEST(Shrink, GivesALongListOnlyAFewTries) {
  const Catalog catalog;
  const Example big = example_of(
      catalog, {.op = "relu", .lengths = Lengths(std::vector<int64_t>(69633, 1)), .dim = 1});
  int tries = 0;
  shrink(big, [&](const Example& example) {
    ++tries;
    return example.problem.batch() > 65535;
  });
  EXPECT_LT(tries, 10);
}

TEST(Shrink, ASavedCaseReadsBackBitForBit) {
  const Catalog catalog;
  for (const Op& op : catalog.ops) {
    for (const DType dtype : {DType::f64, DType::bf16}) {
      const Example example = example_of(
          catalog, {.op = op.name,
                    .dtype = catalog.reference(op.name).variants.front().dtype_for(dtype),
                    .pass = op.has(Pass::backward) ? Pass::backward : Pass::forward,
                    .lengths = Lengths({9, 0, 4}),
                    .dim = 6,
                    .pattern = "minus infinity"});
      const Case read = make_case(
          catalog,
          parse_case(catalog, parse_json(case_text("saved", example.problem, example.inputs))));
      EXPECT_EQ(read.problem->params, example.problem.params);
      for (const Value& input : example.inputs) {
        const Value& back = get_named(read.given->inputs, input.name, "input");
        for (int64_t i = 0; i < input.tensor_count(); ++i)
          EXPECT_TRUE(same_bits(back.tensor(i), input.tensor(i))) << op.name;
      }
    }
  }
}

}  // namespace
}  // namespace jagbench

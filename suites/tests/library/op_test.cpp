#include "impl/ops/op.h"

#include "impl/core/named.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

Operand ragged(const char* name, std::vector<int64_t> lengths, const Dims& row,
               DType dtype = DType::f32) {
  return {name, Role::ragged, dtype, row, Lengths(std::move(lengths))};
}
Operand dense(const char* name, const Dims& shape) {
  return {name, Role::shared, DType::f32, shape};
}

std::string refusal(const char* name, const std::vector<Operand>& inputs,
                    const Params& params = {}) {
  return refusal_of([&] { make_problem(op(name), inputs, params); });
}

TEST(Op, RefusalsNameTheOpAndTheCause) {
  const Operand x = ragged("x", {1, 2}, {3});
  EXPECT_EQ(refusal("add", {x, ragged("other", {2, 1}, {3})}),
            "add: item 0 is (1, 3) in x but (2, 3) in other");
  EXPECT_EQ(refusal("add", {x, ragged("other", {3}, {3})}), "add: x has 2 items but other has 1");
  EXPECT_EQ(refusal("mul", {x, ragged("other", {1, 2}, {3}, DType::f16)}),
            "mul: other is f16 but x is f32");
  EXPECT_EQ(refusal("add", {x, dense("other", {3, 1, 3})}),
            "add: other must have the shape (2, 1, 3), got (3, 1, 3)");
  EXPECT_EQ(refusal("add", {x}), "add: the input 'other' is missing");
  EXPECT_EQ(refusal("linear", {x, dense("weight", {5, 4})}),
            "linear: weight must have the shape (5, 3), got (5, 4)");
  EXPECT_EQ(refusal("sum", {ragged("x", {1}, {2, 2})}),
            "sum: x must have items <L, D>, got <L, 2, 2>");
  EXPECT_EQ(refusal("relu", {ragged("x", {1}, {2}, DType::i64)}),
            "relu: x must be of a float type, got i64");
}

TEST(Op, RefusesUnknownAndMistypedParameters) {
  const std::vector inputs{ragged("x", {1}, {3}), dense("weight", {3})};
  EXPECT_EQ(refusal("layer_norm", inputs, {{"esp", 1.0}}),
            "layer_norm: unknown parameter 'esp'; the nearest is 'eps'");
  EXPECT_THAT(refusal("layer_norm", inputs, {{"eps", true}}), HasSubstr("must be a number"));
  EXPECT_THAT(refusal("layer_norm", inputs, {{"eps", -1.0}}), HasSubstr("at least 0"));
  EXPECT_EQ(refusal("chain", {inputs[0]}, {{"fns", std::vector<std::string>{"sinh"}}}),
            "chain: unknown function 'sinh'; the nearest is 'sin'");
}

TEST(Op, WorkCountsOnlyRealRows) {
  const Work work = work_of(make_problem(
      op("linear"), {ragged("x", {1, 3}, {8}), dense("weight", {5, 8}), dense("bias", {5})}));
  EXPECT_EQ(work.flops, 2 * 4 * 8 * 5);
  EXPECT_EQ(work.padded_flops, 2 * 6 * 8 * 5);
  EXPECT_EQ(work.bytes, 4 * (4 * 8 + 5 * 8 + 5 + 4 * 5));
}

TEST(Op, RefusesLengthsThatDoNotFit) {
  Operand lengths{
      .name = "lengths", .dtype = DType::i64, .shape = {2}, .indices = shared_indices({1, 4})};
  EXPECT_EQ(refusal("from_padded", {dense("x", {2, 3, 5}), lengths}),
            "from_padded: the length of item 1 is 4, outside [0, 3]");
  lengths.indices = shared_indices({-1, 0});
  EXPECT_THAT(refusal("from_padded", {dense("x", {2, 3, 5}), lengths}), HasSubstr("item 0 is -1"));
  const Operand x = ragged("x", {1, 3}, {2});
  EXPECT_EQ(refusal("to_padded", {x}, {{"length", 2.0}}),
            "to_padded: length is 2, but the longest item has 3 rows");
  EXPECT_EQ(refusal("cat", {x, ragged("other", {1}, {2})}, {{"dim", std::string("ragged")}}),
            "cat: x has 2 items but other has 1");
  EXPECT_THAT(refusal("cast", {x}, {{"to", std::string("u8")}}),
              HasSubstr("unknown float dtype 'u8'"));
}

TEST(Op, TheBackwardPassGivesAGradientForEachFloatInput) {
  const std::vector inputs{ragged("x", {1, 3}, {8}), dense("weight", {5, 8}),
                           ragged("grad_y", {1, 3}, {5})};
  EXPECT_THAT(names_of(make_problem(op("linear"), inputs, {}, Pass::backward).outputs),
              ElementsAre("grad_x", "grad_weight"));
  const Problem train = make_problem(op("linear"), inputs, {}, Pass::train);
  EXPECT_THAT(names_of(train.outputs), ElementsAre("y", "grad_x", "grad_weight"));
  EXPECT_EQ(work_of(train).flops, 3 * 2 * 4 * 8 * 5);

  const auto backward = [](const char* name, const std::vector<Operand>& given) {
    return refusal_of([&] { make_problem(op(name), given, {}, Pass::backward); });
  };
  EXPECT_EQ(backward("relu", {inputs[0]}), "relu: the input 'grad_y' is missing");
  EXPECT_EQ(backward("sum", {inputs[0], dense("grad_y", {2, 7})}),
            "sum: grad_y must be f32 (2, 8) as y is, got f32 (2, 7)");
  EXPECT_EQ(backward("var", {inputs[0], dense("grad_y", {2, 8})}),
            "var: there is no backward pass");
}

}  // namespace
}  // namespace jagbench

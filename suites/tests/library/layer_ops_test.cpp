#include <cmath>

#include "impl/backends/call.h"
#include "impl/core/named.h"
#include "suites/cases/input_spec.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

Value counting_items(const char* name, const std::vector<Dims>& shapes) {
  std::vector<Tensor> items;
  items.reserve(shapes.size());
  for (const Dims& shape : shapes) items.push_back(counting(shape));
  return {name, Ragged::list(items)};
}

std::string layer_refusal(const char* name, const Values& inputs, const Params& params = {}) {
  return refusal_of([&] { make_problem(op(name), describe(inputs), params); });
}

Problem made_up_problem(const InputSpec& input_spec) {
  return problem_of(input_spec, op(input_spec.op.c_str()),
                    get_named(builtin_references(), input_spec.op, "op"));
}

TEST(LayerOps, RopeRefusesWhatItCannotTurn) {
  const Value x = counting_items("x", {{2, 1, 4}, {1, 1, 4}});
  EXPECT_EQ(layer_refusal("rope", {counting_items("x", {{2, 3, 5}})}),
            "rope: the head size must be even, since columns turn in pairs, got 5");
  EXPECT_EQ(layer_refusal("rope", {counting_items("x", {{2, 4}})}),
            "rope: x must have items <L, heads, E>, got <L, 4>");
  EXPECT_EQ(layer_refusal("rope", {x}, {{"theta", 0.0}}),
            "rope: theta must be finite and at least 1, got 0");
  EXPECT_EQ(layer_refusal("rope", {x, {"start", indices({1, 2, 3})}}),
            "rope: start must be i64 (2), got i64 (3)");
  EXPECT_EQ(layer_refusal("rope", {x, {"start", counting({2})}}),
            "rope: start must be i64 (2), got f32 (2)");
  EXPECT_EQ(layer_refusal("rope", {x, {"start", indices({0, 5'000'000'000})}}),
            "rope: start holds 5000000000 for item 1, outside [-4294967296, 4294967296]");
}

TEST(LayerOps, FiltersThatDoNotFitAreRefused) {
  const Value x = counting_items("x", {{2, 3}});
  EXPECT_EQ(layer_refusal("causal_conv1d", {x, {"weight", counting({4, 3})}}),
            "causal_conv1d: weight must have the shape (3, 3), got (4, 3)");
  EXPECT_EQ(layer_refusal("causal_conv1d", {x, {"weight", counting({3, 0})}}),
            "causal_conv1d: weight has the shape (3, 0), with no taps");
  EXPECT_EQ(
      layer_refusal("causal_conv1d", {x, {"weight", counting({3, 4})}, {"bias", counting({4})}}),
      "causal_conv1d: bias must have the shape (3), got (4)");

  const Value image = counting_items("image", {{5, 5, 2}, {4, 2, 2}});
  const Values inputs{image, {"weight", counting({6, 3, 3, 2})}};
  EXPECT_EQ(
      layer_refusal("conv2d", inputs),
      "conv2d: image 1 is 4 by 2, which with a padding of 0 is smaller than the 3 by 3 filter");
  EXPECT_EQ(layer_refusal("conv2d", inputs, {{"padding", 1.0}}), "(not refused)");
  EXPECT_EQ(layer_refusal("conv2d", inputs, {{"stride", 0.0}}),
            "conv2d: stride must be a whole number from 1 to 16777216, got 0");
  EXPECT_EQ(layer_refusal("conv2d", inputs, {{"padding", 0.5}}),
            "conv2d: padding must be a whole number from 0 to 16777216, got 0.5");
  // PyTorch keeps a filter's channels first.
  EXPECT_EQ(layer_refusal("conv2d", {image, {"weight", counting({6, 2, 1, 1})}}),
            "conv2d: weight must have the shape (6, 2, 1, 2), got (6, 2, 1, 1)");
  EXPECT_EQ(layer_refusal("conv2d", {image, {"weight", counting({6, 0, 1, 2})}}),
            "conv2d: the filter is 0 by 1, and a side must not be 0");
}

TEST(LayerOps, UnknownOptionsAndMisfitNormsAreRefused) {
  const Value x = counting_items("x", {{2, 3}});
  EXPECT_EQ(layer_refusal("rms_norm", {x, {"weight", counting({4})}}),
            "rms_norm: weight must have the shape (3), got (4)");
  EXPECT_EQ(layer_refusal("rms_norm", {x, {"weight", counting({3})}}, {{"eps", -1.0}}),
            "rms_norm: eps must be finite and at least 0, got -1");
  EXPECT_THAT(layer_refusal("gelu", {x}, {{"approximate", std::string("sigmoid")}}),
              HasSubstr("gelu: unknown approximate 'sigmoid'"));
  const Values rows{counting_items("logits", {{1, 3}}), {"target", Ragged::list({indices({0})})}};
  EXPECT_THAT(layer_refusal("cross_entropy", rows, {{"reduction", std::string("sum")}}),
              HasSubstr("cross_entropy: unknown reduction 'sum'"));
}

TEST(LayerOps, ASweepsSizesAreTakenAsGivenOrRefused) {
  InputSpec rope{.op = "rope", .lengths = Lengths({2}), .dim = 24, .size_axes = {{"heads", 4}}};
  EXPECT_EQ(made_up_problem(rope).input("x").shape, (Dims{4, 6}));
  rope.dim = 12;
  EXPECT_THAT(refusal_of([&] { made_up_problem(rope); }), HasSubstr("must be even"));
  rope.dim = 10;
  EXPECT_EQ(refusal_of([&] { made_up_problem(rope); }), "rope: 4 heads do not divide the dim 10");

  const InputSpec conv1d{
      .op = "causal_conv1d", .lengths = Lengths({2}), .dim = 3, .size_axes = {{"conv_width", 7}}};
  EXPECT_EQ(made_up_problem(conv1d).input("weight").shape, (Dims{3, 7}));

  InputSpec conv2d{.op = "conv2d",
                   .params = {{"padding", 0.0}},
                   .lengths = Lengths({9}),
                   .dim = 2,
                   .widths = Lengths({5}),
                   .size_axes = {{"filter_side", 5}}};
  EXPECT_EQ(made_up_problem(conv2d).outputs.front().item_shape(0), (Dims{5, 1, 2}));
  conv2d.widths = Lengths({4});
  EXPECT_THAT(refusal_of([&] { made_up_problem(conv2d); }), HasSubstr("image 0 is 9 by 4"));
}

/// The oracle's bound admits angles in f32, so it cannot hold the built-in kernel to this.
TEST(LayerOps, RopeKeepsItsAnglesAtAFarStart) {
  for (const auto& [dtype, start, error] :
       {std::tuple(DType::f32, int64_t{1} << 30, 2e-6), {DType::f64, 1000, 1e-12}}) {
    const Values inputs{
        {"x", Ragged::list({Tensor::of({1, 1, 4}, dtype, std::vector<double>{1, 1, 0, 0})})},
        {"start", indices({start})}};
    const Values y = call(get_named(builtin_backends(), "jagged", "backend"), op("rope"), inputs);
    const auto fast = static_cast<double>(start);
    const double slow = fast / 100;
    EXPECT_THAT(y.front().tensor(0).to_doubles(),
                testing::Pointwise(testing::DoubleNear(error), {std::cos(fast), std::cos(slow),
                                                                std::sin(fast), std::sin(slow)}));
  }
}

}  // namespace
}  // namespace jagbench

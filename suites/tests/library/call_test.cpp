#include "impl/backends/call.h"

#include <cmath>

#include "harness/model/catalog.h"
#include "impl/core/copies.h"
#include "impl/core/named.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

class Call : public testing::TestWithParam<std::string> {
 protected:
  static const Backend& backend() { return get_named(builtin_backends(), GetParam(), "backend"); }

  static Value run(const char* op, const Values& inputs, const CallOptions& options = {}) {
    return call(backend(), get_named(builtin_ops(), op, "op"), inputs, options).front();
  }

  /// Rows (-2, -1); then (0, 1), (2, 3), (4, 5).
  Ragged batch_ = Ragged::packed(counting({4, 2}, -2), indices({0, 1, 4}));
};

TEST_P(Call, PointwiseKeepsATransposedBatchsShapeAndRaggedDim) {
  for (const Ragged& x : {batch_.transpose(1, 2), batch_.unbind().transpose(1, 2)}) {
    const Ragged y = run("relu", {{"x", x}}).ragged();
    EXPECT_EQ(shape_text(y), "(2, 2, j)");
    EXPECT_EQ(y.ragged_dim(), 2);
    EXPECT_FALSE(y.is_contiguous());
    EXPECT_EQ(contents(y), (Items{{0, 0}, {0, 2, 4, 1, 3, 5}}));
  }
}

TEST_P(Call, PointwiseKeepsTheOrderInMemoryUnlessItPads) {
  const Ragged x = contiguous(batch_.transpose(1, 2)).transpose(1, 2);
  const Ragged y = run("relu", {{"x", x}}).ragged();
  EXPECT_EQ(contents(y), (Items{{0, 0}, {0, 1, 2, 3, 4, 5}}));
  EXPECT_EQ(y.item(1).is_contiguous(), has_padding(backend().layout));
}

TEST_P(Call, TheBackendBehavesAsItsLayoutSays) {
  const std::vector items{counting({1, 2}), counting({9, 2}), counting({2, 2})};
  const Values inputs{{"x", Ragged::list(items)}};
  const auto execution =
      backend().start(make_problem(op("relu"), describe(inputs)), {.buckets = 2});
  execution->load(inputs);
  execution->plan();
  execution->run();
  const BatchLayout layout = backend().layout;
  EXPECT_EQ(execution->inputs()[0].ragged().item(1).data() == items[1].data(), keeps_lists(layout));
  EXPECT_EQ(execution->inputs()[0].ragged().is_packed(), layout == BatchLayout::packed);
  EXPECT_EQ(execution->launches(), layout == BatchLayout::per_item   ? 3
                                   : layout == BatchLayout::bucketed ? 2
                                                                     : 1);
}

TEST_P(Call, LinearInBf16KeepsSubnormalInputs) {
  const auto product = [&](double element, double weight) {
    const Ragged x =
        Ragged::list({Tensor::of({2, 2}, DType::bf16, std::vector{0.0, 0.0, element, 0.0})});
    const Tensor matrix = Tensor::of({1, 2}, DType::bf16, std::vector{weight, 1.0});
    return contents(run("linear", {{"x", x}, {"weight", matrix}}).ragged());
  };
  EXPECT_EQ(product(-0x1p-130, 0x1p100), (Items{{0, -0x1p-30}}));
  EXPECT_EQ(product(0x1p100, 0x1p-130), (Items{{0, 0x1p-30}}));
}

TEST_P(Call, ReductionsAndSoftmaxFollowTheRaggedDim) {
  const Values x{{"x", batch_.transpose(1, 2)}};
  EXPECT_THAT(run("sum", x).dense().to_doubles(), ElementsAre(-2, -1, 6, 9));
  const Ragged y = run("softmax", x).ragged();
  EXPECT_EQ(shape_text(y), "(2, 2, j)");
  EXPECT_THAT(y.item(0).to_doubles(), ElementsAre(1, 1));
  EXPECT_NEAR(y.item(1).to_doubles()[2], 1 / (1 + std::exp(-2) + std::exp(-4)), 1e-6);
}

TEST_P(Call, ABatchAndItsTransposeAreRefusedWithBothShapes) {
  EXPECT_EQ(refusal_of([&] {
              run("add", {{"x", batch_}, {"other", batch_.transpose(1, 2)}});
            }),
            "add: x is (2, j, 2) but other is (2, 2, j)");
}

TEST_P(Call, GradientsOnATransposedBatchMatchDifferencesOfTheForwardPass) {
  const auto wide = [](const Ragged& batch) {
    return to(batch, {.dtype = DType::f64}).transpose(1, 2);
  };
  const Ragged x = wide(batch_);
  const Ragged grad_y = wide(Ragged::packed(counting({4, 2}, 3), batch_.offsets()));
  for (const char* op : {"softmax", "gelu", "chain"}) {
    const Ragged grad_x =
        run(op, {{"x", x}, {"grad_y", grad_y}}, {.pass = Pass::backward}).ragged();
    ASSERT_EQ(shape_text(grad_x), "(2, 2, j)");
    double& element = *x.item(1).select(0, 1).select(0, 2).data_as<double>();
    const auto loss = [&](double step) {
      element = 5 + step;
      const std::vector<double> y = run(op, {{"x", x}}).ragged().item(1).to_doubles();
      return std::inner_product(y.begin(), y.end(), grad_y.item(1).to_doubles().begin(), 0.0);
    };
    EXPECT_NEAR(grad_x.item(1).to_doubles()[5], (loss(1e-5) - loss(-1e-5)) / 2e-5, 1e-7) << op;
    element = 5;
  }
}

TEST_P(Call, ABatchOfNoItemsGoesWithAnyRaggedDim) {
  const Ragged turned = batch_.unbind().transpose(1, 2);
  EXPECT_EQ(run("relu", {{"x", turned.slice(0, 0)}}).ragged().size(), 0);
  EXPECT_EQ(contents(run("cat", {{"x", Ragged()}, {"other", turned}}).ragged()), contents(turned));
}

TEST_P(Call, ToPaddedTakesImagesOfBytes) {
  const Ragged images =
      Ragged::list({counting({1, 2, 1}, 1, DType::u8), counting({2, 1, 1}, 5, DType::u8)});
  const Tensor y = run("to_padded", {{"x", images}}, {.params = {{"value", 9.0}}}).dense();
  EXPECT_EQ(y.shape(), (Dims{2, 2, 2, 1}));
  EXPECT_THAT(y.to_doubles(), ElementsAre(1, 2, 9, 9, 5, 9, 6, 9));
}

TEST_P(Call, AMillionEqualTermsSumAccurately) {
  const Tensor tenth = Tensor::of({1, 1}, DType::f32, std::vector{0.1});
  const Values x{{"x", Ragged::list({tenth.expand({1000000, 1})})}};
  // Added one by one in f32, they come to 100958.
  EXPECT_NEAR(run("sum", x).dense().to_doubles()[0], 1e5, 5);
  EXPECT_NEAR(run("cumsum", x).ragged().item(0).to_doubles().back(), 1e5, 5);
}

INSTANTIATE_TEST_SUITE_P(Backends, Call, testing::ValuesIn(Catalog().usual_backends()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace jagbench

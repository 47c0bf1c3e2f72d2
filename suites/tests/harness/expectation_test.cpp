#include <cmath>
#include <cstring>

#include "harness/worker/check/case.h"
#include "impl/backends/call.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

TEST(Acceptable, AllowsTheBoundAndOneRounding) {
  EXPECT_TRUE(is_acceptable(0.1F, 0.1, 0, DType::f32));
  EXPECT_FALSE(is_acceptable(std::nextafter(0.1F, 1.0F), 0.1, 0, DType::f32));
  EXPECT_TRUE(is_acceptable(1.5, 1, 0.5, DType::f32));
  EXPECT_FALSE(is_acceptable(1.5, 1, 0.49, DType::f32));
}

TEST(Acceptable, NonFiniteValuesMustMatchWhateverTheBound) {
  EXPECT_FALSE(is_acceptable(NAN, 1, HUGE_VAL, DType::f32));
  EXPECT_FALSE(is_acceptable(1, 1, NAN, DType::f32));
  EXPECT_FALSE(is_acceptable(0, NAN, HUGE_VAL, DType::f32));
  EXPECT_FALSE(is_acceptable(-3.4e38, -HUGE_VAL, HUGE_VAL, DType::f32));
  EXPECT_TRUE(is_acceptable(NAN, NAN, 0, DType::f32));
}

TEST(Acceptable, BeyondTheRangeMeansInfinity) {
  EXPECT_TRUE(is_acceptable(HUGE_VAL, 1e80, 1e74, DType::f32));
  EXPECT_FALSE(is_acceptable(3.4e38, 1e80, 1e74, DType::f32));
  EXPECT_FALSE(is_acceptable(HUGE_VAL, 1e38, 1e32, DType::f32));
}

class Expectations : public testing::Test {
 protected:
  void run(const char* op, std::vector<int64_t> lengths, int64_t dim) {
    test_ = make_case(catalog_, {.op = op, .lengths = Lengths(std::move(lengths)), .dim = dim});
    outputs_ = call(catalog_.backend("jagged"), catalog_.op(op), test_.given->inputs);
  }
  Expectation within(double budget) const {
    return {*test_.problem, catalog_.reference(test_.problem->op->name), test_.given->inputs,
            Terms::random, budget};
  }
  float* output(int64_t item) const { return outputs_[0].tensor(item).data_as<float>(); }
  std::string fault(const Expectation& expectation) const {
    return expectation.assess(outputs_).fault.value_or("none");
  }

  Catalog catalog_;
  Case test_;
  Values outputs_;
};

TEST_F(Expectations, NameTheItemAndTheElement) {
  run("softmax", {3, 5}, 4);
  EXPECT_EQ(fault(test_.given->expectation), "none");
  output(1)[2 * 4 + 3] *= 1.0001F;
  EXPECT_THAT(fault(test_.given->expectation), HasSubstr("y, item 1, row 2, column 3: got"));
}

TEST_F(Expectations, AllZerosDoNotPassForALongSoftmax) {
  run("softmax", {200000}, 1);
  std::fill_n(output(0), 200000, 0.0F);
  EXPECT_THAT(fault(test_.given->expectation), HasSubstr("row 0, column 0: got 0,"));
}

TEST_F(Expectations, NoticeAnotherShapeOrType) {
  run("sum", {3, 5}, 4);
  outputs_[0].data = counting({2, 5});
  EXPECT_EQ(fault(test_.given->expectation), "y has the shape (2, 5), not (2, 4)");
  outputs_[0].data = counting({2, 4}, 0, DType::f64);
  EXPECT_EQ(fault(test_.given->expectation), "y is f64, not f32");
}

TEST_F(Expectations, PastTheBudgetStillSeeEveryEdgeAndAnyPoison) {
  run("relu", {3000, 9000, 10, 4000}, 64);
  const Expectation sampled = within(100000);
  EXPECT_GT(sampled.share(), 0.05);
  EXPECT_LT(sampled.share(), 0.25);
  EXPECT_EQ(fault(sampled), "none");

  float& last = output(1)[int64_t{9000} * 64 - 1];
  last += 1;
  EXPECT_THAT(fault(sampled), HasSubstr("item 1, row 8999, column 63"));

  run("relu", {3000, 9000, 10, 4000}, 64);
  const Expectation edges_only = within(1);
  std::memset(output(3) + 12345, kPoisonByte, sizeof(float));
  EXPECT_NE(fault(edges_only), "none");
}

TEST(SampledExpectation, StillSumsASharedGradientOverEveryRow) {
  const Catalog catalog;
  const Case test = make_case(
      catalog,
      {.op = "layer_norm", .pass = Pass::backward, .lengths = Lengths({900, 5000}), .dim = 32});
  const Values& inputs = test.given->inputs;
  const Expectation sampled(*test.problem, catalog.reference("layer_norm"), inputs, Terms::random,
                            1000);
  ASSERT_LT(sampled.share(), 0.5);
  const Values outputs =
      call(catalog.backend("jagged"), catalog.op("layer_norm"), inputs, {.pass = Pass::backward});
  EXPECT_EQ(sampled.assess(outputs).fault, std::nullopt);
  outputs[2].dense().data_as<float>()[3] += 0.5F;
  EXPECT_THAT(sampled.assess(outputs).fault.value_or(""), HasSubstr("grad_bias, column 3"));
}

TEST(Differences, CatchAGradientThatTheOracleHasWrongToo) {
  Catalog catalog;
  // Kernel and oracle both take the gradient of sin for that of cos.
  std::ranges::find(catalog.ops, "cos", &Op::name)->cpu_backward = [](const KernelSetup& setup) {
    Problem of_sin = setup.problem;
    of_sin.op = &op("sin");
    return op("sin").cpu_backward({of_sin, setup.dense_operands, setup.allocator, setup.threads,
                                   setup.strided, setup.largest_launch});
  };
  std::ranges::find(catalog.references, "cos", &Reference::name)->backward =
      catalog.reference("sin").backward;
  const InputSpec input_spec{.op = "cos",
                             .dtype = DType::f64,
                             .pass = Pass::backward,
                             .lengths = Lengths({2, 1}),
                             .dim = 2};
  const auto outcome = [&](Judge judge) {
    return try_case(make_case(catalog, input_spec, judge), catalog.backend("jagged"),
                    {{Layout::transposed, 1}})
        .outcome;
  };
  EXPECT_EQ(outcome(Judge::oracle), Outcome::passed);
  EXPECT_EQ(outcome(Judge::differences), Outcome::failed);
}

}  // namespace
}  // namespace jagbench

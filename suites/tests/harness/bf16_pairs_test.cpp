// Only some CPUs multiply bf16 in pairs, so these tests run that way on a model of the instruction.

#include "impl/kernels/cpu/bf16_pairs.h"

#include "harness/worker/check/case.h"
#include "impl/backends/call.h"
#include "suites/cases/generated.h"
#include "suites/tests/sampling.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

class SimulatedPairs : public testing::Test {
 protected:
  void SetUp() override { cpu::simulate_pairs(true); }
  void TearDown() override { cpu::simulate_pairs(false); }

  void expect_passes(const Case& test, const std::string& name, const std::vector<Trial>& trials) {
    for (const std::string& backend :
         taken_in_turn<std::string>({"jagged", "padded", "loop"}, kSanitized ? 1 : 3, name)) {
      const Verdict verdict = try_case(test, catalog_.backend(backend), trials);
      EXPECT_EQ(verdict.outcome, Outcome::passed)
          << name << " on " << backend << ": " << verdict.reason;
    }
  }

  Catalog catalog_;
};

constexpr const char* kProductOps[] = {"linear",     "bmm",           "bmm_tn",
                                       "bmm_nt",     "lstm",          "conv2d",
                                       "expert_mlp", "encoder_layer", "decoder_layer"};

TEST_F(SimulatedPairs, AgreeWithTheOracle) {
  for (const char* name : kProductOps) {
    const Op& op = catalog_.op(name);
    int cases = 0;
    for (const Pass pass : {Pass::forward, Pass::backward}) {
      for (const GeneratedCase& generated :
           generated_cases(op, catalog_.reference(name), DType::bf16, pass, 0)) {
        if (generated.plugins_only || generated.has_one_layout()) continue;
        ++cases;
        expect_passes(make_case(catalog_, generated.input_spec, generated.judge), generated.name,
                      taken_in_turn(trials_of(generated), 2, generated.name));
      }
    }
    EXPECT_GT(cases, 20) << name;
  }
}

TEST_F(SimulatedPairs, CrossEveryBlock) {
  for (const auto& [op, dim] : {std::pair("linear", 770),
                                {"linear", 771},
                                {"bmm", 259},
                                {"bmm_tn", 20},
                                {"expert_mlp", 260}}) {
    const Case test =
        make_case(catalog_, {.op = op,
                             .dtype = DType::bf16,
                             .pass = catalog_.op(op).has(Pass::train) ? Pass::train : Pass::forward,
                             .lengths = Lengths({dim > 100 ? 50 : 301, 3}),
                             .dim = dim});
    expect_passes(test, op, {{Layout::packed, 2}});
  }
}

TEST_F(SimulatedPairs, KeepSubnormalInputsThatTheInstructionDrops) {
  const auto halves = [](const Dims& shape, std::vector<double> values) {
    values.resize(static_cast<size_t>(shape.product()));
    return Tensor::of(shape, DType::bf16, values);
  };
  const auto result = [&](const char* op, const Values& inputs) {
    const Values outputs = call(catalog_.backend("jagged"), catalog_.op(op), inputs);
    return outputs[0].ragged().item(0).to_doubles();
  };
  for (const auto& [element, weight] : {std::pair(0x1p-130, 0x1p100), {0x1p100, 0x1p-130}}) {
    // An odd depth is staged, and an even one is read in place.
    for (const int64_t depth : {1, 2}) {
      std::vector<double> rows(static_cast<size_t>(3 * depth));
      rows[static_cast<size_t>(depth)] = element;
      const Ragged x = Ragged::list({halves({3, depth}, rows)});
      const std::vector<double> expected{0, 0x1p-30, 0};
      EXPECT_EQ(result("linear", {{"x", x}, {"weight", halves({1, depth}, {weight})}}), expected);
      EXPECT_EQ(result("bmm", {{"x", x}, {"other", halves({1, depth, 1}, {weight})}}), expected);
    }
    // The gate's input is 64, where SiLU changes nothing.
    EXPECT_EQ(result("expert_mlp", {{"x", Ragged::list({halves({1, 2}, {element, 1})})},
                                    {"gate_weight", halves({1, 2, 2}, {0, 64})},
                                    {"up_weight", halves({1, 2, 2}, {weight})},
                                    {"down_weight", halves({1, 2, 2}, {1})}}),
              (std::vector<double>{0x1p-24, 0}));
  }
}

}  // namespace
}  // namespace jagbench

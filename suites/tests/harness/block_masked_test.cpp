#include "impl/backends/block_masked.h"

#include "harness/supervisor/plan/cost_estimate.h"
#include "harness/worker/check/backend_instance.h"
#include "suites/tests/block_masked_cases.h"

namespace jagbench {
namespace {

/// In bins of 6 these are {6}, {5} and {2, 1, 3}.
Problem problem_in_three_bins(const Op& op, const Catalog& catalog) {
  return problem_of({.op = op.name, .lengths = Lengths({2, 1, 6, 3, 5}), .dim = 8}, op,
                    catalog.reference(op.name));
}

/// What a kernel is told of its first operand.
struct SeenByKernel {
  std::vector<int64_t> segment_rows;
  std::vector<int64_t> real_rows;
  std::vector<std::pair<int, int>> blocks;
};

class Onlooker final : public Kernel {
 public:
  explicit Onlooker(SeenByKernel& seen) : seen_(seen) {}

  void launch(const Launch& launch) override {
    const Segments& x = launch.operands[0];
    for (int64_t segment = 0; segment < x.count; ++segment) {
      seen_.segment_rows.push_back(x.rows(segment));
      seen_.real_rows.push_back(x.real_rows(segment));
    }
    for (int64_t row = 0; x.blocks != nullptr && row < x.total_rows(); ++row)
      seen_.blocks.emplace_back(x.blocks[row].begin, x.blocks[row].end);
  }

 private:
  SeenByKernel& seen_;
};

SeenByKernel seen_by_kernel_of(const char* name) {
  const Catalog catalog;
  SeenByKernel seen;
  Op watched = catalog.op(name);
  watched.cpu_kernel = [&](const KernelSetup& /*setup*/) {
    return std::make_unique<Onlooker>(seen);
  };
  const Problem problem = problem_in_three_bins(watched, catalog);
  const auto execution = catalog.backend("block-masked").start(problem, {});
  execution->load(make_inputs({.op = name}, problem, catalog.reference(name)));
  execution->plan();
  execution->run();
  return seen;
}

TEST(BlockMasked, KernelsAreGivenWholeBinsUnlessTheyNeedItems) {
  for (const char* op : {"relu", "add", "linear", "layer_norm", "attention", "encoder_layer"}) {
    const SeenByKernel seen = seen_by_kernel_of(op);
    EXPECT_THAT(seen.segment_rows, ElementsAre(6, 6, 6)) << op;
    EXPECT_THAT(seen.real_rows, ElementsAre(6, 5, 6)) << op;
  }
  EXPECT_THAT(seen_by_kernel_of("softmax").segment_rows, ElementsAre(2, 1, 6, 3, 5));
}

TEST(BlockMasked, EachRowSeesItsOwnItemAndPaddingSeesNothing) {
  std::vector<std::pair<int, int>> expected;
  for (const auto& [begin, end] : {std::pair(0, 6), {0, 5}, {0, 2}, {2, 3}, {3, 6}})
    expected.insert(expected.end(), static_cast<size_t>(end - begin), {begin, end});
  expected.insert(expected.begin() + 11, {0, 0});
  EXPECT_EQ(seen_by_kernel_of("attention").blocks, expected);
}

TEST(BlockMasked, ItsMemoryIsThatOfTheBinsAndTheMask) {
  const Catalog catalog;
  const auto memory = [&](const char* backend) {
    const InputSpec input_spec{
        .op = "attention", .lengths = Lengths({2000, 1000, 6000, 3000, 5000}), .dim = 8};
    return BackendInstance::predict_memory(catalog.backend(backend), catalog.problem(input_spec),
                                           {Allocator()}, Timing::op, Layout::contiguous);
  };
  // q, k, v and y have 32 bytes in a row, and the two masks have 9.
  EXPECT_EQ(memory("block-masked").values, 17'000 * 4 * 32);
  EXPECT_EQ(memory("block-masked").padding, 1000 * 4 * 32);
  EXPECT_NEAR(static_cast<double>(memory("block-masked").workspace - memory("jagged").workspace),
              18'000 * 9, 500);
}

TEST(BlockMasked, ItsEstimatedWorkIsThatOfTheBins) {
  const Catalog catalog;
  const auto share = [&](const char* op) {
    return padded_share_of(catalog.backend("block-masked"),
                           problem_in_three_bins(catalog.op(op), catalog));
  };
  EXPECT_NEAR(share("relu"), (3.0 * 6 - 17) / (5 * 6 - 17), 1e-12);
  EXPECT_NEAR(share("attention"), (3.0 * 36 - 75) / (5 * 36 - 75), 1e-12);
  EXPECT_EQ(share("softmax"), 0);
}

TEST(BlockMasked, SaysWhyItHasNoMeaningForResizing) {
  const Catalog catalog;
  const auto reason = [&](const char* op, std::vector<int64_t> widths) {
    const InputSpec input_spec{
        .op = op, .lengths = Lengths({2, 3}), .dim = 8, .widths = Lengths(std::move(widths))};
    return catalog.backend("block-masked")
        .why_unsupported(catalog.problem(input_spec))
        .value_or("");
  };
  EXPECT_THAT(reason("resize", {2, 3}), HasSubstr("not images"));
  EXPECT_EQ(reason("attention", {3, 2}), "");
}

/// The second bin's items straddle blocks of keys and of queries, and threads share that bin.
TEST(BlockMasked, NoNanOrInfinityReachesAnotherItemOfALongBin) {
  const Lengths lengths({400, 130, 101, 0, 1, 150});
  const std::vector<Trial> trials{{Layout::packed, 1}, {Layout::contiguous, 3}};
  for (const char* variant : {"", "causal"}) {
    expect_items_kept_apart(
        {.op = "attention", .variant = variant, .pass = Pass::train, .lengths = lengths, .dim = 12},
        trials);
  }
  expect_items_kept_apart({.op = "attention",
                           .pass = Pass::train,
                           .lengths = lengths,
                           .dim = 12,
                           .size_axes = {{"heads", 3}, {"kv_heads", 1}}},
                          trials);
  expect_items_kept_apart({.op = "encoder_layer", .lengths = lengths, .dim = 12}, trials);
}

}  // namespace
}  // namespace jagbench

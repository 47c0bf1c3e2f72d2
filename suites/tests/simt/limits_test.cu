// Problems at the sizes that the kernels can count, which are described and never allocated. The
// numbers are written out, since they are the ones that docs/cuda.md promises.
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "impl/kernels/cuda/row_runs.cuh"
#include "suites/cases/generated.h"
#include "suites/tests/simt/support.h"

namespace jagbench {
namespace {

constexpr int64_t two_to(int power) { return int64_t{1} << power; }

Operand batch_of(const char* name, std::vector<int64_t> lengths, const Dims& row) {
  return {name, Role::ragged, DType::bf16, row, Lengths(std::move(lengths))};
}
Operand weight_of(const char* name, const Dims& shape) {
  return {name, Role::shared, DType::bf16, shape};
}

Problem attention_of(std::vector<int64_t> queries, const std::vector<int64_t>& keys,
                     const Dims& query_row = {1, 8}, const Dims& key_row = {1, 8},
                     const Dims& value_row = {1, 8}) {
  return make_problem(op("attention"),
                      {batch_of("q", std::move(queries), query_row), batch_of("k", keys, key_row),
                       batch_of("v", keys, value_row)});
}

Problem paged_attention_of(int64_t keys) {
  const Dims cache{1, keys, 1, 8};
  return make_problem(
      op("paged_attention"),
      {batch_of("q", {1}, {1, 8}), weight_of("k_cache", cache), weight_of("v_cache", cache),
       Operand{"pages", Role::ragged, DType::i64, {}, Lengths({1})},
       Operand{.name = "kv_lengths",
               .dtype = DType::i64,
               .shape = {1},
               .indices = shared_indices({keys})}});
}

Problem resize_of(const Dims& image, int64_t width = 2) {
  Operand images{"image", Role::ragged, DType::u8, {32}};
  set_grids(images, {image});
  return make_problem(op("resize"), {images},
                      {{"size", std::vector{2.0, static_cast<double>(width)}}});
}

Problem linear_of(std::vector<int64_t> lengths, int64_t depth = 1, int64_t columns = 1) {
  return make_problem(op("linear"), {batch_of("x", std::move(lengths), {depth}),
                                     weight_of("weight", {columns, depth})});
}

class GpuLimits : public Simulated {
 protected:
  Problem usual(const char* name, std::vector<int64_t> lengths, int64_t dim,
                std::map<std::string, int64_t> axes = {}) const {
    return problem_of({.op = name,
                       .dtype = DType::bf16,
                       .lengths = Lengths(std::move(lengths)),
                       .dim = dim,
                       .size_axes = std::move(axes)},
                      op(name), catalog.reference(name));
  }

  std::optional<std::string> reason(Problem problem, const char* backend = "jagged",
                                    Device device = kSim) const {
    problem.device = device;
    return catalog.backend(backend).why_unsupported(problem);
  }

  /// `make(size)` is taken up to `largest`, and beyond that only on the CPU.
  void expect_limit(const std::string& words, int64_t largest,
                    const std::function<Problem(int64_t)>& make) const {
    SCOPED_TRACE(words);
    for (const char* backend : {"padded", "bucketed", "loop", "foreach", "jagged"}) {
      EXPECT_EQ(reason(make(largest), backend), std::nullopt);
      EXPECT_THAT(reason(make(largest + 1), backend), testing::Optional(HasSubstr(words)));
      EXPECT_EQ(reason(make(largest + 1), backend, Device::cpu), std::nullopt);
    }
  }

  Catalog catalog;
};

/// So many lengths would take 16 GB, but an operand may hold only a batch's last items.
TEST_F(GpuLimits, Items) {
  expect_limit("relu takes at most 2147483647 items", two_to(31) - 1, [&](int64_t items) {
    Problem problem = usual("relu", {1}, 1);
    problem.inputs.front().first_item = items - 1;
    return problem;
  });
}

TEST_F(GpuLimits, BytesInARow) {
  expect_limit("sum takes at most 17179869184 bytes in a row", two_to(33),
               [&](int64_t dim) { return usual("sum", {1}, dim); });
  EXPECT_EQ(reason(usual("relu", {1}, two_to(34))), std::nullopt);
}

TEST_F(GpuLimits, Attention) {
  const std::string rows = "at most 536870912 queries or keys in an item";
  expect_limit(rows, two_to(29), [](int64_t n) { return attention_of({1, n}, {1, 1}); });
  expect_limit(rows, two_to(29), [](int64_t n) { return attention_of({1, 1}, {1, n}); });
  expect_limit(rows, two_to(29), paged_attention_of);
  for (const char* layer : {"encoder_layer", "decoder_layer"})
    expect_limit(rows, two_to(29), [&](int64_t n) { return usual(layer, {n}, 64); });

  const std::string bytes = "at most 536870912 bytes in a row";
  expect_limit(bytes, two_to(28), [](int64_t n) { return attention_of({1}, {1}, {1, n}, {1, n}); });
  // Only y has rows that wide.
  expect_limit(bytes, two_to(28), [](int64_t heads) {
    return attention_of({1}, {1}, {heads, 0}, {1, 0}, {1, 1});
  });
  expect_limit("at most 178956970 bytes in a row", two_to(28) / 3, [&](int64_t dim) {
    return usual("encoder_layer", {1}, dim, {{"heads", 1}, {"ff_dim", 1}});
  });
}

TEST_F(GpuLimits, ABinMayHoldTheKeysOfSeveralItems) {
  const auto in_one_bin = [](int64_t keys) { return attention_of({2, 1, 1}, {0, keys - 1, 1}); };
  EXPECT_EQ(reason(in_one_bin(two_to(29)), "block-masked"), std::nullopt);
  const Problem past = in_one_bin(two_to(29) + 1);
  EXPECT_THAT(reason(past, "block-masked"), testing::Optional(HasSubstr("at most 536870912 rows")));
  EXPECT_EQ(reason(past), std::nullopt);
  EXPECT_EQ(reason(past, "block-masked", Device::cpu), std::nullopt);
}

TEST_F(GpuLimits, SidesOfAMatrix) {
  const std::string words = "at most 2147483647 rows or columns in a matrix";
  const int64_t most = two_to(31) - 1;
  expect_limit(words, most, [](int64_t n) { return linear_of({1}, n, 1); });
  expect_limit(words, most, [](int64_t n) { return linear_of({1}, 1, n); });
  for (const char* name : {"bmm", "bmm_tn", "bmm_nt", "expert_mlp"})
    expect_limit(words, most, [&](int64_t n) { return usual(name, {n}, 1); });
}

TEST_F(GpuLimits, RowsOfAFlatProductDependOnTheLayout) {
  const std::string words = "at most 2147483647 rows in a launch";
  expect_limit(words, two_to(31) - 1, [&](int64_t n) { return usual("lstm", {n}, 1); });
  const Problem skewed = linear_of({two_to(30), 1});
  EXPECT_THAT(reason(skewed, "padded"), testing::Optional(HasSubstr(words)));
  EXPECT_EQ(reason(skewed, "jagged"), std::nullopt);
  const Problem even = linear_of({two_to(30), two_to(30)});
  for (const char* backend : {"jagged", "block-masked"})
    EXPECT_THAT(reason(even, backend), testing::Optional(HasSubstr(words)));
  EXPECT_EQ(reason(even, "loop"), std::nullopt);
}

TEST_F(GpuLimits, RopeFiltersAndClasses) {
  const auto rope = [](int64_t heads) {
    return make_problem(op("rope"), {batch_of("x", {1}, {heads, 2})});
  };
  expect_limit("at most 2147483647 elements in a row", two_to(30) - 1, rope);
  expect_limit("at most 536870911 columns", two_to(29) - 1,
               [&](int64_t dim) { return usual("causal_conv1d", {1}, dim); });
  expect_limit("at most 536870911 taps", two_to(29) - 1, [&](int64_t taps) {
    return usual("causal_conv1d", {1}, 1, {{"conv_width", taps}});
  });
  expect_limit("at most 1073741824 classes", two_to(30),
               [&](int64_t dim) { return usual("cross_entropy", {1}, dim); });
}

TEST_F(GpuLimits, Images) {
  expect_limit("at most 268435456 lines", two_to(28), [](int64_t n) { return resize_of({n, 1}); });
  const std::string line = "at most 268435456 elements in a line";
  expect_limit(line, two_to(23), [](int64_t n) { return resize_of({1, n}); });
  expect_limit(line, two_to(23), [](int64_t n) { return resize_of({1, 1}, n); });
}

TEST_F(GpuLimits, DoNotApplyWhereThereIsNothingToCompute) {
  EXPECT_EQ(reason(usual("causal_conv1d", {0, 0}, two_to(30))), std::nullopt);
}

/// So many passes fill the GPU by themselves, and would leave all the rows to one tile.
TEST_F(GpuLimits, NoThreadsRunIsTooLongToCount) {
  const int64_t rows = two_to(36);
  const Problem problem = usual("causal_conv1d", {rows}, 256);
  const Values dense;
  const Context context;
  const KernelSetup setup{problem, dense, allocator, context.threads, false, {1, rows}};
  const auto runs = cuda::RunPlanner<BFloat16>(setup, 256, 1, two_to(20))
                        .runs_for({.count = 1, .uniform_rows = rows});
  EXPECT_LT(runs.run, two_to(29));
  EXPECT_GE(runs.run * runs.workers() * runs.tiles, rows);
}

TEST_F(GpuLimits, TheLargeCasesAreWithinThem) {
  int cases = 0;
  for (const Op& each : catalog.ops) {
    const Reference& reference = catalog.reference(each.name);
    for (const GeneratedCase& large : large_cases(reference, 0)) {
      const Problem problem = problem_of(large.input_spec, each, reference);
      EXPECT_GT(problem.inputs.front().elements(), two_to(31)) << large.name;
      EXPECT_EQ(reason(problem, "padded"), std::nullopt) << large.name;
      ++cases;
    }
  }
  EXPECT_GT(cases, 0);
}

}  // namespace
}  // namespace jagbench

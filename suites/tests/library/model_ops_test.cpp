#include "impl/backends/call.h"
#include "impl/core/named.h"
#include "impl/ops/resampling.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

using Numbers = std::vector<double>;

Value batch(const char* name, const std::vector<Dims>& shapes, DType dtype = DType::f32) {
  std::vector<Tensor> items;
  items.reserve(shapes.size());
  for (const Dims& shape : shapes)
    items.push_back(Tensor::of(shape, dtype, Numbers(shape.product(), 1)));
  return {name, Ragged::list(items)};
}

Value index_batch(const char* name, const std::vector<int64_t>& first,
                  const std::vector<int64_t>& second) {
  return {name, Ragged::list({indices(first), indices(second)})};
}

Problem problem(const char* name, const Values& inputs, const Params& params = {}) {
  return make_problem(op(name), describe(inputs), params);
}

std::string refusal(const char* name, const Values& inputs, const Params& params = {}) {
  return refusal_of([&] { problem(name, inputs, params); });
}

Values qkv(const std::vector<Dims>& q, const std::vector<Dims>& k) {
  return {batch("q", q), batch("k", k), batch("v", k)};
}

TEST(ModelOps, AnIndexOutOfRangeIsNamedWithItsPlace) {
  const Value table{"table", counting({3, 2})};
  EXPECT_EQ(refusal("embedding_bag", {index_batch("indices", {0}, {2, 3}), table}),
            "embedding_bag: indices holds 3 in item 1, row 1, outside [0, 3)");
  // It is what a padded bag is padded with.
  EXPECT_THAT(refusal("embedding_bag", {index_batch("indices", {-1}, {}), table}),
              HasSubstr("holds -1"));
  const Value logits = batch("logits", {{1, 4}, {1, 4}});
  EXPECT_EQ(refusal("cross_entropy", {logits, index_batch("target", {-100}, {4})}),
            "cross_entropy: target holds 4 in item 1, row 0, outside [0, 4)");
  EXPECT_THAT(refusal("cross_entropy", {logits, index_batch("target", {-100}, {9})},
                      {{"ignore_index", 9.0}}),
              HasSubstr("holds -100"));
}

TEST(ModelOps, MismatchedBatchesAndHeadsAreRefused) {
  EXPECT_EQ(refusal("attention", qkv({{2, 4, 8}}, {{2, 3, 8}})),
            "attention: the 4 heads of q do not divide into the 3 groups of k");
  EXPECT_EQ(refusal("attention", qkv({{2, 4, 8}}, {{2, 4, 8}, {1, 4, 8}})),
            "attention: q has 1 items but k has 2");
  EXPECT_EQ(refusal("attention", qkv({{2, 4, 8}}, {{2, 4, 7}})),
            "attention: q has heads of 8 but k has heads of 7");
  EXPECT_EQ(refusal("bmm", {batch("x", {{2, 3}}), {"other", counting({2, 3, 5})}}),
            "bmm: other must have the shape (1, 3, 5), got (2, 3, 5)");
  EXPECT_EQ(refusal("bmm_tn", {batch("x", {{2, 3}}), batch("other", {{1, 5}})}),
            "bmm_tn: item 0 has 2 rows in x but 1 in other");
  EXPECT_EQ(
      refusal("cross_entropy", {batch("logits", {{1, 4}, {1, 4}}), index_batch("target", {0}, {})}),
      "cross_entropy: item 1 has 1 rows in logits but 0 in target");
}

TEST(ModelOps, ImagesThatCannotBeResizedAreRefused) {
  const Value photo = batch("image", {{4, 5, 3}}, DType::u8);
  EXPECT_EQ(refusal("resize", {batch("image", {{4, 5, 3}, {2, 0, 3}})}),
            "resize: image 1 is 2 by 0, and a side must not be 0");
  EXPECT_EQ(refusal("resize", {batch("image", {{4, 5, 3}, {4, 5, 1}})}),
            "resize: image 1 has 1 channels but image 0 has 3");
  EXPECT_EQ(refusal("resize", {batch("image", {{4, 5, 3}}, DType::f16)}),
            "resize: image must be u8 or f32, got f16");
  EXPECT_THAT(refusal("resize", {photo}, {{"size", Numbers{0, 4}}}),
              HasSubstr("size must be a whole number from 1"));
  EXPECT_EQ(refusal("preprocess", {photo}, {{"crop", 257.0}}),
            "preprocess: the crop of 257 is larger than the image, whose short side is 256");
  EXPECT_EQ(refusal("preprocess", {photo}, {{"std", Numbers{1, 1}}}),
            "preprocess: std has 2 values, but the images have 3 channels");
}

TEST(ModelOps, AttentionCountsOnlyThePairsThatAreSeen) {
  const auto work = [](int64_t queries, int64_t keys, bool causal) {
    return work_of(problem("attention",
                           qkv({{queries, 2, 8}, {0, 2, 8}}, {{keys, 1, 8}, {9, 1, 8}}),
                           {{"causal", causal}}));
  };
  constexpr int kAPair = 4 * 2 * 8;
  EXPECT_EQ(work(3, 5, false).flops, kAPair * 15);
  EXPECT_EQ(work(3, 5, false).padded_flops, kAPair * 2 * 3 * 9);
  EXPECT_EQ(work(3, 5, true).flops, kAPair * (3 + 4 + 5));
  EXPECT_EQ(work(5, 2, true).flops, kAPair * (1 + 2));
}

TEST(ModelOps, BytesAreThoseThatMustMove) {
  const Problem bags = problem(
      "embedding_bag", {index_batch("indices", {0}, {2, 0}), {"table", counting({900, 5})}});
  EXPECT_EQ(work_of(bags).bytes, 3 * 8 + 3 * 20 + 2 * 20);
  Values state;
  for (const char* name : {"param", "grad", "exp_avg", "exp_avg_sq"})
    state.push_back(batch(name, {{10}}));
  EXPECT_EQ(work_of(problem("adamw", state)).bytes, 7 * 40);
  // The crop is a quarter of the width, and the filter reaches two pixels further.
  const Problem crop = problem("preprocess", {batch("image", {{10, 40, 3}}, DType::u8)},
                               {{"short", 10.0}, {"crop", 10.0}});
  EXPECT_EQ(work_of(crop).bytes, 10 * 12 * 3 + 3 * 100 * 4);
}

TEST(ModelOps, ACropsMarginIsRoundedHalfToEven) {
  const Resampling how{.height = 4, .width = 4, .shorter = 4};
  std::vector<int64_t> margins;
  for (int64_t width = 4; width < 12; ++width) margins.push_back(how.horizontal({4, width}).first);
  EXPECT_THAT(margins, ElementsAre(0, 0, 1, 2, 2, 2, 3, 4));
}

TEST(ModelOps, AdamWUpdatesTheCallersTensorsOnEveryBackend) {
  for (const Backend& backend : builtin_backends()) {
    const Values state{batch("param", {{2}, {1}}), batch("grad", {{2}, {1}}),
                       batch("exp_avg", {{2}, {1}}), batch("exp_avg_sq", {{2}, {1}})};
    if (!is_tested_on(backend, problem("adamw", state))) continue;
    call(backend, op("adamw"), state,
         {.params = {
              {"lr", 0.5}, {"beta1", 0.0}, {"beta2", 0.0}, {"eps", 1.0}, {"weight_decay", 1.0}}});
    EXPECT_EQ(contents(state[0].ragged()), (Items{{0.25, 0.25}, {0.25}})) << backend.name;

    const Values aliased{state[0], state[1], state[2], {"exp_avg_sq", state[0].ragged()}};
    EXPECT_THAT(refusal_of([&] { call(backend, op("adamw"), aliased); }), HasSubstr("adamw: "));
    EXPECT_EQ(contents(state[0].ragged()), (Items{{0.25, 0.25}, {0.25}}));
  }
}

}  // namespace
}  // namespace jagbench

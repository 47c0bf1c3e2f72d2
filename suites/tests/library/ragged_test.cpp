#include "suites/tests/support.h"

namespace jagbench {
namespace {

TEST(Ragged, PackedItemsAreViewsOfTheValues) {
  const Tensor values = counting({6, 2});
  const Ragged batch = Ragged::packed(values, indices({1, 3, 3, 4}));
  ASSERT_EQ(batch.size(), 3);
  EXPECT_THAT(batch.item(0).to_doubles(), ElementsAre(2, 3, 4, 5));
  EXPECT_EQ(batch.item(1).shape(), (Dims{0, 2}));
  EXPECT_EQ(batch.unbind().item(2).data(), values.narrow(0, 3, 1).data());
  EXPECT_THAT(refusal_of([&] { batch.item(3); }), HasSubstr("no item 3"));
}

TEST(Ragged, RefusesBadOffsets) {
  const auto with = [](const std::vector<int64_t>& offsets) {
    return refusal_of([&] { Ragged::packed(counting({4, 2}), indices(offsets)); });
  };
  EXPECT_THAT(with({-1, 2}), HasSubstr("negative"));
  EXPECT_THAT(with({0, 3, 2}), HasSubstr("offset 2 falls from 3 to 2"));
  EXPECT_THAT(with({0, 5}), HasSubstr("past the 4 rows"));
  EXPECT_THAT(with({}), HasSubstr("at least one entry"));
}

TEST(Ragged, RefusesItemsOfAnotherDTypeOrRankByNumber) {
  const auto with = [](const Tensor& odd) {
    return refusal_of([&] { Ragged::list({counting({1, 2}), counting({3, 2}), odd}); });
  };
  EXPECT_EQ(with(counting({1, 2}, 0, DType::f16)), "item 2 is f16 but item 0 is f32");
  EXPECT_EQ(with(counting({2})), "item 2 has 1 dims but item 0 has 2");
}

TEST(Ragged, RefusesAnItemOnAnotherDevice) {
  const Tensor meta = Tensor::empty({1, 2}, DType::f32, Allocator({.dry_run = true}));
  EXPECT_EQ(refusal_of([&] {
              Ragged::list({counting({1, 2}), meta});
            }),
            "item 1 is on meta but item 0 is on cpu");
}

TEST(Ragged, AnEmptyBatchHasDimensionZero) {
  for (const Ragged& empty :
       {Ragged(), Ragged::list({}), Ragged::packed(counting({0, 3}), indices({0}))}) {
    EXPECT_EQ(empty.size(), 0);
    EXPECT_EQ(empty.dim(), 0);
    EXPECT_EQ(shape_text(empty), "()");
    EXPECT_TRUE(empty.is_contiguous());
    EXPECT_EQ(empty.slice(0, 0).unbind().size(), 0);
  }
}

TEST(Ragged, SeveralDimsMayBeRagged) {
  const Ragged images = Ragged::list({counting({2, 4, 3}), counting({5, 1, 3})});
  EXPECT_EQ(images.dim(), 4);
  EXPECT_EQ(shape_text(images), "(2, j, j, 3)");
}

TEST(Ragged, LengthsLeaveHoles) {
  const Ragged batch = Ragged::packed(counting({6, 1}), indices({0, 3, 6}), indices({1, 2}));
  EXPECT_EQ(contents(batch), (Items{{0}, {3, 4}}));
  EXPECT_EQ(contents(batch.slice(1, 2)), (Items{{3, 4}}));
  EXPECT_FALSE(batch.is_contiguous());
  const auto with = [](const std::vector<int64_t>& lengths) {
    return refusal_of([&] {
      Ragged::packed(counting({6, 1}), indices({0, 3, 6}), indices(lengths));
    });
  };
  EXPECT_THAT(with({4, 1}), HasSubstr("item 0 has the length 4"));
  EXPECT_THAT(with({1, -1}), HasSubstr("item 1 has the length -1"));
  EXPECT_THAT(with({1}), HasSubstr("need 2 lengths"));
}

TEST(Ragged, ASliceAndADetachedBatchAreAliases) {
  const Ragged batch = Ragged::packed(counting({4, 1}), indices({0, 1, 3, 4}));
  for (const Ragged& whole : {batch, batch.unbind()}) {
    EXPECT_EQ(whole.slice(1, 3).item(0).data(), batch.item(1).data());
    EXPECT_TRUE(whole.slice(1, 3).is_contiguous());
    EXPECT_EQ(whole.detach().item(2).data(), batch.item(2).data());
    EXPECT_THAT(refusal_of([&] { whole.slice(2, 4); }), HasSubstr("batch of 3"));
  }
}

TEST(Ragged, TransposeMovesTheRaggedDim) {
  const Ragged batch = Ragged::packed(counting({3, 2}), indices({0, 1, 3}));
  for (const Ragged& whole : {batch, batch.unbind()}) {
    const Ragged turned = whole.transpose(1, 2);
    EXPECT_EQ(shape_text(turned), "(2, 2, j)");
    EXPECT_EQ(turned.ragged_dim(), 2);
    EXPECT_FALSE(turned.is_contiguous());
    EXPECT_EQ(contents(turned), (Items{{0, 1}, {2, 4, 3, 5}}));
    EXPECT_EQ(turned.item(1).data(), batch.item(1).data());
    EXPECT_TRUE(turned.transpose(2, 1).is_contiguous());
    EXPECT_THAT(refusal_of([&] { whole.transpose(0, 1); }), HasSubstr("(2, j, 2)"));
  }
}

}  // namespace
}  // namespace jagbench

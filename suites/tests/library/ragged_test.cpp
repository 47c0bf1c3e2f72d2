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

}  // namespace
}  // namespace jagbench

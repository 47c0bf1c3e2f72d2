#include "impl/core/conversions.h"

#include "suites/tests/support.h"

namespace jagbench {
namespace {

Ragged holed() {
  return Ragged::packed(counting({9, 1}), indices({0, 2, 3, 7, 9}), indices({1, 0, 3, 2}));
}

TEST(Conversions, PaddedHasAMaskAndCountsItsPadding) {
  const Allocator allocator;
  const Padded padded = to_padded(holed(), -1, allocator);
  EXPECT_EQ(padded.values.shape(), (Dims{4, 3, 1}));
  EXPECT_THAT(padded.values.to_doubles(), ElementsAre(0, -1, -1, -1, -1, -1, 3, 4, 5, 7, 8, -1));
  EXPECT_THAT(padded.mask.to_doubles(), ElementsAre(1, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0));
  EXPECT_EQ(allocator.live().padding, 24);
}

TEST(Conversions, AMaskMayMarkRowsAnywhere) {
  const Tensor mask = Tensor::of({2, 3}, DType::u8, std::vector<double>{0, 1, 1, 1, 0, 1});
  EXPECT_EQ(contents(from_padded({counting({2, 3, 1}), mask})), (Items{{1, 2}, {3, 5}}));
  EXPECT_THAT(refusal_of([&] { from_padded({counting({2, 4, 1}), mask}); }), HasSubstr("(2, 3)"));
}

TEST(Conversions, TimeMajorTakesARowOfEachItemInTurn) {
  TimeMajor sequence = to_time_major(holed());
  EXPECT_THAT(sequence.order, ElementsAre(2, 3, 0, 1));
  EXPECT_THAT(sequence.step_sizes, ElementsAre(3, 2, 1));
  EXPECT_THAT(sequence.values.to_doubles(), ElementsAre(3, 7, 0, 4, 8, 5));
  sequence.step_sizes = {2, 3, 1};
  EXPECT_THAT(refusal_of([&] { from_time_major(sequence); }), HasSubstr("3 items cannot follow 2"));
  sequence.order[0] = 3;
  EXPECT_THAT(refusal_of([&] { from_time_major(sequence); }), HasSubstr("permutation"));
}

TEST(Conversions, EveryFormBecomesEveryOther) {
  const std::vector<Ragged (*)(const Ragged&)> round_trips{
      [](const Ragged& batch) { return batch.unbind(); },
      [](const Ragged& batch) { return to_packed(batch); },
      [](const Ragged& batch) { return from_padded(to_padded(batch)); },
      [](const Ragged& batch) { return from_time_major(to_time_major(batch)); }};
  for (const Ragged& batch : {holed(), holed().slice(1, 2), Ragged()}) {
    for (const auto first : round_trips) {
      for (const auto second : round_trips)
        EXPECT_EQ(contents(second(first(batch))), contents(batch));
    }
  }
  EXPECT_THAT(to_packed(holed()).offsets().to_doubles(), ElementsAre(0, 1, 1, 4, 6));
}

TEST(Conversions, ImagesPadInBothDims) {
  const Ragged images =
      Ragged::list({counting({1, 2, 1}, 1, DType::u8), counting({2, 1, 1}, 5, DType::u8)});
  const Padded padded = to_padded(images);
  EXPECT_EQ(padded.mask.shape(), (Dims{2, 2, 2}));
  EXPECT_THAT(padded.values.to_doubles(), ElementsAre(1, 2, 0, 0, 5, 0, 6, 0));
  EXPECT_EQ(from_padded(padded).item(1).shape(), (Dims{2, 1, 1}));
  EXPECT_EQ(contents(from_padded(padded)), contents(images));
  EXPECT_THAT(refusal_of([&] { to_packed(images); }), HasSubstr("several ragged dims"));
  EXPECT_THAT(refusal_of([&] { to_padded(images, -1); }), HasSubstr("u8 cannot hold -1"));
}

}  // namespace
}  // namespace jagbench

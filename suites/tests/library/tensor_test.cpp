#include <cmath>

#include "suites/tests/support.h"

namespace jagbench {
namespace {

TEST(Tensor, NarrowIsAViewOfTheSameElements) {
  const Tensor whole = counting({3, 4});
  const Tensor columns = whole.narrow(1, 1, 2);
  EXPECT_FALSE(columns.is_contiguous());
  EXPECT_TRUE(columns.narrow(0, 1, 1).is_contiguous());
  EXPECT_THAT(columns.to_doubles(), ElementsAre(1, 2, 5, 6, 9, 10));
  copy(counting({3, 2}, 100), columns);
  EXPECT_THAT(whole.narrow(0, 2, 1).to_doubles(), ElementsAre(8, 104, 105, 11));
  EXPECT_THAT(refusal_of([&] { whole.narrow(1, 3, 2); }), HasSubstr("(3, 4)"));
}

TEST(Tensor, CopiesThroughGapsInSeveralDims) {
  const Tensor corner = counting({2, 3, 3}).narrow(1, 1, 2).narrow(2, 0, 2);
  EXPECT_THAT(contiguous_copy(corner).to_doubles(), ElementsAre(3, 4, 6, 7, 12, 13, 15, 16));
}

TEST(Tensor, SameBitsTakesNaNForItselfAndTellsTheZerosApart) {
  const auto of = [](double value) { return Tensor::of({}, DType::f32, std::vector{value}); };
  EXPECT_TRUE(same_bits(of(NAN), of(NAN)));
  EXPECT_FALSE(same_bits(of(0.0), of(-0.0)));
}

TEST(Tensor, RefusesSizesThatAreNegativeOrOverflow) {
  const int64_t big = int64_t{1} << 40;
  EXPECT_THAT(refusal_of([] { Tensor::empty({-1}, DType::f32); }), HasSubstr("negative"));
  EXPECT_THAT(refusal_of([&] { Tensor::empty({big, big}, DType::f32); }), HasSubstr("overflows"));
  EXPECT_THAT(refusal_of([&] { Tensor::empty({big << 22}, DType::f32); }), HasSubstr("overflows"));
}

}  // namespace
}  // namespace jagbench

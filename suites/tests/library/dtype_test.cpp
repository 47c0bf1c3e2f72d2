#include <cmath>

#include "impl/core/half.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

template <class Half>
double value_of(int bits) {
  Half half;
  half.bits = static_cast<uint16_t>(bits);
  return static_cast<float>(half);
}

/// Every finite value is kept, and every midpoint goes to the even neighbour.
template <class Half>
void expect_nearest_even(DType dtype, int infinity_bits) {
  for (int bits = 0; bits + 1 < infinity_bits; ++bits) {
    const double low = value_of<Half>(bits);
    const double high = value_of<Half>(bits + 1);
    const double middle = (low + high) / 2;
    ASSERT_LT(low, high);
    ASSERT_EQ(round_to(dtype, -low), -low);
    ASSERT_EQ(round_to(dtype, middle), bits % 2 == 0 ? low : high) << bits;
    // Through a float, these would be rounded to the midpoint first.
    ASSERT_EQ(round_to(dtype, std::nextafter(middle, 0)), low) << bits;
    ASSERT_EQ(round_to(dtype, std::nextafter(middle, HUGE_VAL)), high) << bits;
  }
  EXPECT_EQ(value_of<Half>(infinity_bits - 1), limits_of(dtype).largest);
  EXPECT_EQ(value_of<Half>(infinity_bits), HUGE_VAL);
  EXPECT_TRUE(std::isnan(round_to(dtype, NAN)));
}

TEST(DType, BFloat16RoundsOnceToNearestEven) { expect_nearest_even<BFloat16>(DType::bf16, 0x7f80); }
TEST(DType, Float16RoundsOnceToNearestEven) { expect_nearest_even<Float16>(DType::f16, 0x7c00); }

TEST(DType, Float16HasItsStandardValues) {
  EXPECT_EQ(value_of<Float16>(0x3c00), 1);
  EXPECT_EQ(value_of<Float16>(1), 0x1p-24);
  EXPECT_EQ(round_to(DType::f16, 65519.9), 65504);
  EXPECT_EQ(round_to(DType::f16, 65520), HUGE_VAL);
  EXPECT_EQ(round_to(DType::f16, -1e300), -HUGE_VAL);
}

TEST(DType, AnUnknownNameIsOfferedTheNearest) {
  EXPECT_EQ(refusal_of([] { parse_dtype("fp32"); }), "unknown dtype 'fp32'; the nearest is 'f32'");
}

}  // namespace
}  // namespace jagbench

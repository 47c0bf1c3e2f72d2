#include "impl/kernels/cpu/stores.h"

#include "impl/kernels/cpu/convert.h"
#include "suites/tests/support.h"

namespace jagbench::cpu {
namespace {

void expect_just_its_bytes_written(Stores stores) {
  constexpr std::byte kUntouched{0xee};
  std::vector<std::byte> source(1000);
  for (size_t i = 0; i < source.size(); ++i) source[i] = static_cast<std::byte>(1 + i % 199);
  for (const int64_t bytes : {0, 1, 255, 256, 257, 320, 999}) {
    for (int64_t first = 0; first < 64; ++first) {
      std::vector<std::byte> found(1100, kUntouched);
      std::vector<std::byte> expected = found;
      copy_bytes(source.data() + 1, bytes, found.data() + first, stores);
      std::copy_n(source.begin() + 1, bytes, expected.begin() + first);
      ASSERT_TRUE(found == expected) << bytes << " copied to " << first;
      zero_bytes(bytes, found.data() + first, stores);
      std::fill_n(expected.begin() + first, bytes, std::byte{0});
      ASSERT_TRUE(found == expected) << bytes << " zeroed at " << first;
    }
  }
}

TEST(Stores, StreamingOnesWriteJustTheirBytesAtAnyAlignment) {
  expect_just_its_bytes_written(Stores::streaming);
}

TEST(Stores, PrefetchedOnesWriteJustTheirBytesAtAnyAlignment) {
  expect_just_its_bytes_written(Stores::prefetched);
}

TEST(Stores, StreamedHalvesAreRoundedAsOthersAtAnyAlignment) {
  std::vector<float> source(2500);
  for (size_t i = 0; i < source.size(); ++i) source[i] = static_cast<float>(i) / 7 - 100;
  for (const DType dtype : {DType::bf16, DType::f16}) {
    for (const int64_t count : {0, 1, 127, 128, 129, 160, 2500}) {
      for (int64_t first = 0; first < 64; first += 2) {
        std::vector<std::byte> found(5200, std::byte{0xee});
        std::vector<std::byte> expected = found;
        narrow_streaming(source.data(), count, dtype, found.data() + first, /*fetch=*/true);
        narrow(source.data(), count, dtype, expected.data() + first);
        ASSERT_TRUE(found == expected) << count << " written at " << first;
      }
    }
  }
}

}  // namespace
}  // namespace jagbench::cpu

#include <cmath>

#include "suites/tests/support.h"

namespace jagbench {
namespace {

TEST(Allocator, CountsWhatIsLiveAndThePeak) {
  const Allocator allocator;
  const auto kept = allocator.allocate(100, Purpose::values);
  allocator.allocate(1000, Purpose::workspace).reset();
  EXPECT_EQ(allocator.live().total(), 100);
  EXPECT_EQ(allocator.peak().values, 100);
  EXPECT_EQ(allocator.peak().workspace, 1000);
  allocator.reset_peak();
  EXPECT_EQ(allocator.peak().total(), 100);
}

TEST(Allocator, PaddingIsWhatNoItemClaimed) {
  const Allocator allocator;
  auto block = allocator.allocate(1000, Purpose::padding);
  block->claim(300);
  EXPECT_EQ(allocator.peak().padding, 700);
  EXPECT_EQ(allocator.peak().values, 300);
  EXPECT_THROW(block->claim(701), InputError);
  block.reset();
  EXPECT_EQ(allocator.live().padding, 0);
  EXPECT_EQ(allocator.live().values, 0);
}

TEST(Allocator, ADryRunCountsMoreThanAnyMachineHas) {
  const Allocator allocator({.dry_run = true});
  const Tensor huge = Tensor::empty({int64_t{1} << 40, 256}, DType::f32, allocator);
  EXPECT_FALSE(huge.storage().backed());
  EXPECT_EQ(allocator.peak().total(), int64_t{1} << 50);
  EXPECT_TRUE(allocator.allocate(8, Purpose::index)->backed());
}

TEST(Allocator, PoisonIsNaNInEveryFloatType) {
  const Allocator allocator({.poison = true});
  for (const DType dtype : {DType::f64, DType::f32, DType::bf16, DType::f16}) {
    EXPECT_TRUE(std::isnan(Tensor::empty({3}, dtype, allocator).to_doubles().back()));
  }
}

TEST(Allocator, GuardsNoticeAWriteOnEitherSideEvenAfterTheFree) {
  for (const int64_t offset : {-1, 10}) {
    const Allocator allocator({.guards = true});
    auto block = allocator.allocate(10, Purpose::values);
    std::fill_n(block->data(), 10, std::byte{0});
    EXPECT_EQ(allocator.damaged_guards(), 0);
    block->data()[offset] = std::byte{kPoisonByte};
    EXPECT_EQ(allocator.damaged_guards(), 1);
    block.reset();
    EXPECT_EQ(allocator.damaged_guards(), 1);
  }
}

TEST(Allocator, StorageOutlivesItsAllocator) {
  const Tensor tensor = Tensor::of({1}, DType::f32, std::vector{7.0}, Allocator());
  EXPECT_THAT(tensor.to_doubles(), ElementsAre(7));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(tensor.data()) % 64, 0);
}

}  // namespace
}  // namespace jagbench

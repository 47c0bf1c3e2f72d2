#include "impl/core/placement.h"

#include "suites/tests/support.h"

namespace jagbench {
namespace {

TEST(Placement, FollowsItsSeedWhateverTheHeapHolds) {
  std::vector<Tensor> kept;
  const auto places = [&](uint64_t seed) {
    vary_placement(seed);
    std::vector<uintptr_t> found;
    for (const int64_t size : {1, 300, 5000, 1 << 18}) {
      kept.push_back(counting({size}));
      found.push_back(reinterpret_cast<uintptr_t>(kept.back().data()) % kPlacementBytes);
      EXPECT_EQ(found.back() % 64, 0);
    }
    return found;
  };
  const std::vector<uintptr_t> first = places(1);
  EXPECT_NE(places(2), first);
  EXPECT_EQ(places(1), first);
}

}  // namespace
}  // namespace jagbench

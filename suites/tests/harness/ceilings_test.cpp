#include "harness/worker/measure/ceilings.h"

#include <set>

#include "suites/tests/support.h"

namespace jagbench {
namespace {

std::array<int, 3> mix_of(const cpu::Streams& streams) {
  return {streams.read, streams.updated, streams.written};
}

TEST(Ceilings, StreamsHaveTheMixOfTheTraffic) {
  EXPECT_THAT(mix_of(streams_like({.read = 1000, .written = 3})[0]), ElementsAre(1, 0, 0));
  EXPECT_THAT(mix_of(streams_like({.read = 2000, .written = 1000})[0]), ElementsAre(2, 0, 1));
  EXPECT_THAT(mix_of(streams_like({.read = 10, .updated = 30})[0]), ElementsAre(1, 3, 0));
  EXPECT_THAT(mix_of(streams_like({})[0]), ElementsAre(1, 0, 0));
}

TEST(Ceilings, BothKindsOfStoreAreTriedOnlyIfSomethingIsWritten) {
  const auto kinds = [](const Traffic& traffic) {
    std::set<bool> found;
    for (const cpu::Streams& streams : streams_like(traffic))
      found.insert(streams.streaming_stores);
    return found;
  };
  EXPECT_THAT(kinds({.read = 8, .written = 8}), ElementsAre(false, true));
  EXPECT_THAT(kinds({.read = 8, .updated = 8}), ElementsAre(false));
}

TEST(Ceilings, TheShareIsOfTheOneThatBounds) {
  const Ceilings ceilings{.gb_per_s = 10, .gflop_per_s = 100};
  Work work{};
  work.bytes = 1000;
  work.flops = 2000;
  EXPECT_DOUBLE_EQ(ceilings.share(work, 200), 0.5);
  work.flops = 16000;
  EXPECT_DOUBLE_EQ(ceilings.share(work, 200), 0.8);
}

TEST(Ceilings, ThePlainStreamMovesEveryByteThatItIsCreditedWith) {
  constexpr int64_t kWalked = 2 * cpu::Streams::kStepBytes / 4;
  constexpr int64_t kApart = kWalked + 16;
  for (const cpu::Streams& streams : streams_like({.read = 8, .updated = 8, .written = 8})) {
    if (streams.count() > 3) continue;
    alignas(64) std::array<float, 3 * kApart> memory{};
    cpu::walk_streams(streams, reinterpret_cast<std::byte*>(memory.data()), 4 * kApart,
                      4 * kWalked);
    for (int64_t i = 0; i < 3 * kApart; ++i)
      ASSERT_EQ(memory[static_cast<size_t>(i)], i >= kApart && i % kApart < kWalked ? 1 : 0) << i;
  }
}

TEST(Ceilings, ThePlainStreamWritesAsManyZerosAsTheOp) {
  const Ragged x = Ragged::packed(counting({5, 2}), indices({0, 1, 1, 1, 5}));
  const auto zero_share = [&](double value) {
    return traffic_of(make_problem(op("to_padded"), describe({{"x", x}}), {{"value", value}}))
        .zero_share;
  };
  EXPECT_DOUBLE_EQ(zero_share(0), 11.0 / 16);
  EXPECT_EQ(zero_share(1), 0);

  alignas(64) std::array<float, cpu::Streams::kStepBytes> memory{};
  memory.fill(7);
  cpu::walk_streams({.written = 1, .zero_share = 0.75}, reinterpret_cast<std::byte*>(memory.data()),
                    0, sizeof memory);
  EXPECT_EQ(std::ranges::count(memory, 0.0F), 192);
  EXPECT_EQ(std::ranges::count(memory, 1.0F), 64);
}

}  // namespace
}  // namespace jagbench

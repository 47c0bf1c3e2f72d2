#include "harness/worker/measure/preemption.h"

#include <unistd.h>

#include <filesystem>

#include "suites/tests/support.h"

namespace jagbench {
namespace {

constexpr double kMs = 1e6;
constexpr ThreadTimes kHalved{5 * kMs, 5 * kMs, 0, 0};
constexpr ThreadTimes kHalvedElsewhere{5 * kMs, 5 * kMs, 0, 1};

/// Of a turn of 10 ms on a machine of 8 cores. The first thread had run before it.
std::optional<double> share_of_turn(const std::vector<ThreadTimes>& threads, int most_cores) {
  const ThreadTimes earlier{500 * kMs, 400 * kMs, 30};
  const SchedulerReading before{{}, {{0, earlier}}, 8};
  SchedulerReading after{before.time + std::chrono::milliseconds(10), {}, 8};
  for (const ThreadTimes& thread : threads) {
    const auto id = static_cast<pid_t>(after.threads.size());
    const ThreadTimes start = id == 0 ? earlier : ThreadTimes{};
    after.threads[id] = {start.running_ns + thread.running_ns, start.waiting_ns + thread.waiting_ns,
                         start.slices + thread.slices, thread.last_core};
  }
  return preempted_share(before, after, most_cores);
}

TEST(Preemption, IsTheTimeInWhichAnyThreadWaitedForACore) {
  EXPECT_EQ(share_of_turn({{10 * kMs, 0, 1}}, 1), 0);
  EXPECT_EQ(share_of_turn({kHalved}, 1), 0.5);
  EXPECT_EQ(share_of_turn({kHalved, kHalvedElsewhere}, 2), 0.75);
  EXPECT_EQ(share_of_turn({}, 2), std::nullopt);
  EXPECT_EQ(share_of_turn({kHalved}, 9), std::nullopt);
}

TEST(Preemption, IsNotSleepingOrWakingOrWaitingForOnesOwnThreads) {
  EXPECT_EQ(share_of_turn({{kMs, 0, 1}}, 2), 0);
  EXPECT_EQ(share_of_turn({{3 * kMs, 4 * kMs, 200}}, 2), 0);
  EXPECT_EQ(share_of_turn({kHalved, kHalvedElsewhere}, 1), 0);
  EXPECT_EQ(share_of_turn({kHalved, kHalved}, 2), 0);
  // An idle thread of a pool, pinned to the core that the caller happens to be on.
  EXPECT_EQ(share_of_turn({{10 * kMs, 0, 0}, {0, 10 * kMs, 1}}, 2), 0);
}

TEST(Preemption, ReadsThisProcess) {
  if (!std::filesystem::exists("/proc/self/schedstat")) GTEST_SKIP() << "the kernel has no counts";
  const SchedulerReading before = SchedulerReading::now();
  usleep(1000);
  const SchedulerReading after = SchedulerReading::now();
  EXPECT_GE(after.cores, 1);
  EXPECT_GT(after.threads.at(gettid()).slices, before.threads.at(gettid()).slices);
}

}  // namespace
}  // namespace jagbench

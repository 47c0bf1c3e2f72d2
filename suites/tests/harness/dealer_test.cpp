#include "harness/supervisor/check/suite.h"

#include "suites/tests/support.h"

namespace jagbench {
namespace {

using namespace std::chrono_literals;

constexpr CaseScheduler::Clock::time_point kStart{};
constexpr std::optional<size_t> kNewWorker;

struct Stretch {
  size_t count;
  std::string op = "sum";
  std::string dtype = "f32";
  std::string pass = "forward";
  Device device = Device::cpu;
};

CaseScheduler scheduler_of(const std::vector<Stretch>& stretches) {
  std::vector<SuiteCase> cases;
  for (const auto& [count, op, dtype, pass, device] : stretches)
    cases.insert(cases.end(), count, {{"a case", op, dtype, pass}, std::nullopt, device});
  return {cases, Device::cpu, 10s};
}

std::vector<size_t> dealt_to_one_worker(CaseScheduler scheduler) {
  std::vector<size_t> dealt;
  for (auto held = scheduler.next(kNewWorker, kStart); held; held = scheduler.next(held, kStart))
    dealt.push_back(*held);
  return dealt;
}

TEST(CaseScheduler, ALoneWorkerGetsEveryCaseOfItsDeviceInOrder) {
  const Stretch simulated{.count = 2, .device = Device::cuda_sim};
  EXPECT_THAT(dealt_to_one_worker(scheduler_of({{2}, simulated, {1}, {2, "max"}})),
              ElementsAre(0, 1, 4, 5, 6));
  EXPECT_THAT(dealt_to_one_worker(scheduler_of({simulated})), ElementsAre());
}

TEST(CaseScheduler, EachWorkerKeepsToOneOpDtypeAndPass) {
  CaseScheduler scheduler =
      scheduler_of({{2}, {2, "max"}, {2, "max", "f16"}, {2, "max", "f16", "backward"}});
  for (const size_t first : {0, 2, 4, 6}) EXPECT_EQ(scheduler.next(kNewWorker, kStart), first);
  for (const size_t first : {6, 0, 4, 2}) EXPECT_EQ(scheduler.next(first, kStart), first + 1);
  EXPECT_EQ(scheduler.next(1, kStart), std::nullopt);
}

TEST(CaseScheduler, AWorkerWithNoRunOfItsOwnHelpsWithTheLongest) {
  CaseScheduler scheduler = scheduler_of({{2}, {4, "max"}});
  for (const size_t index : {0, 2, 3}) EXPECT_EQ(scheduler.next(kNewWorker, kStart), index);
}

TEST(CaseScheduler, TheRunOfAWorkerThatHangsGoesToAnother) {
  CaseScheduler scheduler = scheduler_of({{3}, {1, "max"}, {1, "mean"}, {1, "var"}});
  EXPECT_EQ(scheduler.next(kNewWorker, kStart), 0);
  EXPECT_EQ(scheduler.next(kNewWorker, kStart), 3);
  EXPECT_EQ(scheduler.next(3, kStart + 9s), 4);
  EXPECT_EQ(scheduler.next(4, kStart + 11s), 1);
}

}  // namespace
}  // namespace jagbench

#include <map>

#include "harness/model/statistics.h"
#include "harness/supervisor/run/rounds.h"
#include "harness/worker/measure/timed_backend.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

std::vector<double> count_down(size_t from) {
  std::vector<double> values(from);
  std::iota(values.rbegin(), values.rend(), 1);
  return values;
}

TEST(Statistics, TheIntervalHasTheRanksOfTheSignTest) {
  for (const auto& [count, rank] : {std::pair(6, 1), {10, 2}, {20, 6}, {100, 40}}) {
    const Estimate estimate = estimate_median(count_down(static_cast<size_t>(count)));
    EXPECT_EQ(estimate.median, (count + 1) / 2.0);
    EXPECT_EQ(estimate.low, rank);
    EXPECT_EQ(estimate.high, count + 1 - rank);
  }
  EXPECT_THROW(estimate_median(count_down(5)), std::invalid_argument);
}

TEST(Statistics, DriftThatHitsBothCancelsButNoiseLeavesTheRankUndecided) {
  const std::vector<double> drifting = count_down(10);
  const auto times = [&](double even, double odd) {
    std::vector<double> other = drifting;
    for (size_t i = 0; i < other.size(); ++i) other[i] *= i % 2 == 0 ? even : odd;
    return other;
  };
  EXPECT_EQ(rank_of(drifting, times(1.06, 1.06)), Rank::slower);
  EXPECT_EQ(rank_of(drifting, times(1.04, 1.04)), Rank::tied);
  EXPECT_EQ(rank_of(drifting, times(2, 0.95)), Rank::undecided);
}

TEST(Statistics, CloseMediansTieOnlyIfTheIntervalIsNarrow) {
  EXPECT_EQ(rank_of({1.01, 0.9, 1.15}), Rank::tied);
  EXPECT_EQ(rank_of({1.01, 0.9, 1.5}), Rank::undecided);
  EXPECT_EQ(rank_of({1.01, 0.5, 1.15}), Rank::undecided);
}

TEST(Rounds, EveryBackendTakesEveryPlaceEquallyOften) {
  std::vector<size_t> turns;
  const TurnTimer timer = [&](size_t backend, int64_t warm_up, int64_t /*calls*/) {
    if (warm_up > 0) turns.push_back(backend);
    return 1e4 * static_cast<double>(backend + 1);
  };
  const std::vector<Samples> samples = run_rounds(3, timer, 1e-9, 5);
  ASSERT_EQ(turns.size(), 36);
  std::map<std::pair<size_t, size_t>, int> visits;
  for (size_t turn = 0; turn < turns.size(); ++turn) ++visits[{turn % 3, turns[turn]}];
  EXPECT_THAT(visits, testing::Each(testing::Pair(testing::_, 4)));
  EXPECT_EQ(samples[1].nanoseconds, std::vector<double>(12, 2e4));
  EXPECT_EQ(samples[1].calls, 150);

  const std::vector<size_t> first = std::exchange(turns, {});
  run_rounds(3, timer, 1e-9, 5);
  EXPECT_EQ(std::exchange(turns, {}), first);
  run_rounds(3, timer, 1e-9, 6);
  EXPECT_NE(turns, first);
}

TEST(Rounds, GoOnUntilTheTimeIsSpent) {
  const TurnTimer tenth_of_a_second = [](size_t, int64_t, int64_t) { return 1e8; };
  EXPECT_EQ(run_rounds(1, tenth_of_a_second, 2.5, 0)[0].nanoseconds.size(), 25);
}

/// How many rounds are run, if the last of the backends is slowed threefold in the rounds that
/// `is_disturbed` picks. Otherwise all take the same time.
size_t rounds_taken(size_t backends, IfUnclear if_unclear, bool (*is_disturbed)(int round)) {
  int round = -1;
  const TurnTimer timer = [&](size_t backend, int64_t /*warm_up*/, int64_t /*calls*/) {
    return round >= 0 && backend + 1 == backends && is_disturbed(round) ? 3e6 : 1e6;
  };
  const std::vector<Samples> samples = run_rounds(
      backends, timer, 1e-9, 0, kMostCalls, [&](double) { ++round; }, if_unclear);
  EXPECT_EQ(samples.front().nanoseconds.size(), samples.back().nanoseconds.size());
  return samples.front().nanoseconds.size();
}

TEST(Rounds, AreAddedOnlyWhileTheRankingIsUnclearAndUpToABound) {
  constexpr IfUnclear kAgain = IfUnclear::measure_again;
  EXPECT_EQ(rounds_taken(2, kAgain, [](int) { return false; }), 10);
  EXPECT_EQ(rounds_taken(2, kAgain, [](int) { return true; }), 10);
  // The interval of twelve rounds leaves out two at each end.
  EXPECT_EQ(rounds_taken(2, kAgain, [](int round) { return round < 2; }), 12);
  const auto every_other = [](int round) { return round % 2 == 0; };
  EXPECT_EQ(rounds_taken(2, kAgain, every_other), 16);
  EXPECT_EQ(rounds_taken(1, kAgain, every_other), 15);
  EXPECT_EQ(rounds_taken(2, IfUnclear::stop, every_other), 10);
}

TEST(Timer, MakesExactlyTheCallsAskedForAndPassesOnAFailure) {
  int calls = 0;
  EXPECT_GT(time_calls([&] { ++calls; }, 1000), 0);
  EXPECT_EQ(calls, 1000);
  EXPECT_THROW(time_calls([] { throw std::domain_error(""); }, 3), std::domain_error);
}

}  // namespace
}  // namespace jagbench

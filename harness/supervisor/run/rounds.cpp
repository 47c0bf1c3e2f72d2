#include "harness/supervisor/run/rounds.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "impl/core/random.h"

namespace jagbench {
namespace {

constexpr size_t kMostRounds = 1000;
/// Timing is about half of a sweep, so even a machine that leaves every problem unclear makes the
/// sweep only about a quarter longer.
constexpr double kMostExtraRoundsShare = 0.5;
/// Long enough to hide the clock, and short enough that most samples miss the machine's hiccups.
constexpr double kSampleNs = 3e6;
/// A call this long turns the cache over by itself, so what ran before it makes no difference.
constexpr double kNeedsNoWarmUpNs = 20e6;

/// A Latin square with shuffled rows, columns and symbols.
std::vector<size_t> balanced_block(size_t backends, Random& random) {
  const auto permutation = [&] {
    std::vector<size_t> order(backends);
    std::iota(order.begin(), order.end(), 0);
    random.shuffle(order);
    return order;
  };
  const std::vector<size_t> symbols = permutation();
  const std::vector<size_t> places = permutation();
  std::vector<size_t> turns;
  for (const size_t round : permutation()) {
    for (const size_t place : places) turns.push_back(symbols[(round + place) % backends]);
  }
  return turns;
}

/// The rounds so far of one or more backends.
class RoundRobin {
 public:
  RoundRobin(const std::vector<Turn>& turns, const TurnTimer& timer, uint64_t seed,
             const std::function<void(double)>& before_round)
      : timer_(timer), before_round_(before_round), random_(seed, "rounds") {
    for (const Turn& turn : turns) samples_.push_back({turn.calls, {}, turn.warm_up});
  }

  void run_for(size_t fewest_rounds, double seconds) {
    while (rounds() < fewest_rounds || (spent_ns_ < seconds * 1e9 && rounds() < kMostRounds))
      add_block();
  }

  /// Those that are plainly slower take part too. Otherwise their medians would be of other moments
  /// than the rest's, and drift would enter every speed-up.
  void run_while_unclear() {
    const double most_rounds = (1 + kMostExtraRoundsShare) * static_cast<double>(rounds());
    while (static_cast<double>(rounds()) < most_rounds && is_unclear()) add_block();
  }

  const std::vector<Samples>& samples() const { return samples_; }

 private:
  size_t rounds() const { return samples_.front().nanoseconds.size(); }

  void add_block() {
    const size_t backends = samples_.size();
    for (size_t place = 0; const size_t backend : balanced_block(backends, random_)) {
      if (place++ % backends == 0 && before_round_) before_round_(spent_ns_);
      Samples& own = samples_[backend];
      const double call_ns = timer_(backend, own.warm_up, own.calls);
      own.nanoseconds.push_back(call_ns);
      spent_ns_ += call_ns * static_cast<double>(own.warm_up + own.calls);
    }
  }

  bool is_unclear() const {
    if (samples_.size() == 1) return estimate_median(samples_.front().nanoseconds).is_noisy();
    const Samples& fastest = *std::ranges::min_element(
        samples_, {}, [](const Samples& each) { return median_of(each.nanoseconds); });
    return std::ranges::any_of(samples_, [&](const Samples& each) {
      return rank_of(fastest.nanoseconds, each.nanoseconds) == Rank::undecided;
    });
  }

  const TurnTimer& timer_;
  const std::function<void(double)>& before_round_;
  Random random_;
  std::vector<Samples> samples_;
  double spent_ns_ = 0;
};

}  // namespace

int64_t calls_in_a_sample(double call_ns, int64_t most_calls) {
  return static_cast<int64_t>(
      std::clamp(std::round(kSampleNs / call_ns), 1.0, static_cast<double>(most_calls)));
}

Turn calibrate(size_t backend, const TurnTimer& timer, int64_t most_calls) {
  const auto calls_for = [&](double call_ns) { return calls_in_a_sample(call_ns, most_calls); };
  double call_ns = timer(backend, 0, 1);
  // The least of several tries, as one may be cold or interrupted.
  for (int attempt = 0; attempt < 2 && call_ns < 5 * kNeedsNoWarmUpNs; ++attempt) {
    call_ns = std::min(call_ns, timer(backend, 0, (calls_for(call_ns) + 3) / 4));
  }
  const int64_t calls = calls_for(call_ns);
  if (call_ns > kNeedsNoWarmUpNs) return {0, calls};
  // A shared cache takes more than one pass to give up its last owner's lines.
  return {std::max<int64_t>(call_ns < 2 * kSampleNs ? 2 : 1, calls / 2), calls};
}

std::vector<Samples> take_turns(const std::vector<Turn>& turns, const TurnTimer& timer,
                                size_t fewest_rounds, double seconds, uint64_t seed,
                                const std::function<void(double)>& before_round) {
  if (turns.empty()) return {};
  RoundRobin rounds(turns, timer, seed, before_round);
  rounds.run_for(fewest_rounds, seconds);
  return rounds.samples();
}

std::vector<Samples> run_rounds(size_t backends, const TurnTimer& timer, double seconds,
                                uint64_t seed, int64_t most_calls,
                                const std::function<void(double)>& before_round,
                                IfUnclear if_unclear) {
  if (backends == 0) return {};
  std::vector<Turn> turns;
  turns.reserve(backends);
  for (size_t backend = 0; backend < backends; ++backend)
    turns.push_back(calibrate(backend, timer, most_calls));
  RoundRobin rounds(turns, timer, seed, before_round);
  rounds.run_for(kFewestRounds, seconds);
  if (if_unclear == IfUnclear::measure_again) rounds.run_while_unclear();
  return rounds.samples();
}

}  // namespace jagbench

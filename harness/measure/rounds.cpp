#include "harness/measure/rounds.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "suites/cases/random.h"

namespace jagbench {
namespace {

constexpr size_t kMostRounds = 1000;
/// Long enough to hide the clock, and short enough that most samples miss the machine's hiccups.
constexpr double kSampleNs = 3e6;
/// A call this long turns the cache over by itself, so what ran before it makes no difference.
constexpr double kNeedsNoWarmUpNs = 20e6;

/// A Latin square with shuffled rows, columns and symbols.
std::vector<size_t> balanced_block(size_t contenders, Random& random) {
  const auto permutation = [&] {
    std::vector<size_t> order(contenders);
    std::iota(order.begin(), order.end(), 0);
    random.shuffle(order);
    return order;
  };
  const std::vector<size_t> symbols = permutation();
  const std::vector<size_t> places = permutation();
  std::vector<size_t> turns;
  for (const size_t round : permutation()) {
    for (const size_t place : places) turns.push_back(symbols[(round + place) % contenders]);
  }
  return turns;
}

}  // namespace

Turn calibrate(size_t contender, const Sampler& sampler, int64_t most_calls) {
  const auto calls_for = [&](double call_ns) {
    return static_cast<int64_t>(
        std::clamp(std::round(kSampleNs / call_ns), 1.0, static_cast<double>(most_calls)));
  };
  double call_ns = sampler(contender, 0, 1);
  // The least of several tries, as one may be cold or interrupted.
  for (int attempt = 0; attempt < 2 && call_ns < 5 * kNeedsNoWarmUpNs; ++attempt) {
    call_ns = std::min(call_ns, sampler(contender, 0, (calls_for(call_ns) + 3) / 4));
  }
  const int64_t calls = calls_for(call_ns);
  if (call_ns > kNeedsNoWarmUpNs) return {0, calls};
  // A shared cache takes more than one pass to give up its last owner's lines.
  return {std::max<int64_t>(call_ns < 2 * kSampleNs ? 2 : 1, calls / 2), calls};
}

std::vector<Samples> take_turns(const std::vector<Turn>& turns, const Sampler& sampler,
                                size_t fewest_rounds, double seconds, uint64_t seed,
                                const std::function<void(double)>& before_round) {
  const size_t contenders = turns.size();
  std::vector<Samples> samples(contenders);
  if (contenders == 0) return samples;
  for (size_t contender = 0; contender < contenders; ++contender) {
    samples[contender].calls = turns[contender].calls;
    samples[contender].warm_up = turns[contender].warm_up;
  }
  Random random(seed, "rounds");
  double spent_ns = 0;
  for (size_t rounds = 0;
       rounds < fewest_rounds || (spent_ns < seconds * 1e9 && rounds < kMostRounds);
       rounds += contenders) {
    for (size_t place = 0; const size_t contender : balanced_block(contenders, random)) {
      if (place++ % contenders == 0 && before_round) before_round(spent_ns);
      const Turn& turn = turns[contender];
      const double call_ns = sampler(contender, turn.warm_up, turn.calls);
      samples[contender].nanoseconds.push_back(call_ns);
      spent_ns += call_ns * static_cast<double>(turn.warm_up + turn.calls);
    }
  }
  return samples;
}

std::vector<Samples> run_rounds(size_t contenders, const Sampler& sampler, double seconds,
                                uint64_t seed, int64_t most_calls,
                                const std::function<void(double)>& before_round) {
  std::vector<Turn> turns;
  turns.reserve(contenders);
  for (size_t contender = 0; contender < contenders; ++contender)
    turns.push_back(calibrate(contender, sampler, most_calls));
  return take_turns(turns, sampler, kFewestRounds, seconds, seed, before_round);
}

}  // namespace jagbench

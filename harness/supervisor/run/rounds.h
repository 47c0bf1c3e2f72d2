#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>
#include "harness/model/cell.h"
#include "harness/model/statistics.h"

namespace jagbench {

/// Times `calls` calls of a backend after `warm_up` untimed ones; gives nanoseconds a call.
using TurnTimer = std::function<double(size_t backend, int64_t warm_up, int64_t calls)>;

inline constexpr int64_t kMostCalls = 10'000'000;

struct Turn {
  int64_t warm_up;
  int64_t calls;
};

/// As many as take about 3 ms, and at most `most_calls`.
int64_t calls_in_a_sample(double call_ns, int64_t most_calls);

/// A turn of that many.
Turn calibrate(size_t backend, const TurnTimer& timer, int64_t most_calls);

/// Times the backends turn by turn, so that drift hits all alike. Rounds come in blocks in which
/// each backend takes each place once, in seeded order. Blocks are added until there are
/// `fewest_rounds`, and then until `seconds` of calls have been made or there are 1,000.
/// `before_round` is told the nanoseconds of calls so far.
std::vector<Samples> take_turns(const std::vector<Turn>& turns, const TurnTimer& timer,
                                size_t fewest_rounds, double seconds, uint64_t seed,
                                const std::function<void(double)>& before_round = nullptr);

/// What to do when the rounds leave a backend's rank undecided, or a lone backend's time noisy.
enum class IfUnclear : uint8_t { stop, measure_again };

/// Calibrates the backends, and has them take at least kFewestRounds turns. To measure again,
/// it adds blocks until the result is clear or there are half as many rounds again.
std::vector<Samples> run_rounds(size_t backends, const TurnTimer& timer, double seconds,
                                uint64_t seed, int64_t most_calls = kMostCalls,
                                const std::function<void(double)>& before_round = nullptr,
                                IfUnclear if_unclear = IfUnclear::stop);

}  // namespace jagbench

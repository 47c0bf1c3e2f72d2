#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace jagbench {

/// Times `calls` calls of a contender after `warm_up` untimed ones; gives nanoseconds a call.
using Sampler = std::function<double(size_t contender, int64_t warm_up, int64_t calls)>;

inline constexpr int64_t kMostCalls = 10'000'000;

struct Samples {
  int64_t calls = 0;  ///< In each sample.
  std::vector<double> nanoseconds;
};

/// Times the contenders turn by turn, so that drift hits all alike. Rounds come in blocks in which
/// each contender takes each place once, in seeded order. Blocks are added until there are 10
/// rounds, and then until `seconds` of calls have been made or there are 1,000. A sample
/// has at most `most_calls`. `before_round` is told the nanoseconds of calls so far.
std::vector<Samples> run_rounds(size_t contenders, const Sampler& sampler, double seconds,
                                uint64_t seed, int64_t most_calls = kMostCalls,
                                const std::function<void(double)>& before_round = nullptr);

}  // namespace jagbench

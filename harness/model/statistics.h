#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>
#include "harness/model/text/enums.h"

namespace jagbench {

/// The fewest samples whose median has a 95% interval.
inline constexpr size_t kFewestSamples = 6;

/// What a sweep takes of each cell, however long they last.
inline constexpr size_t kFewestRounds = 10;

/// A time of up to so many times the best is a tie.
inline constexpr double kTieRatio = 1.05;

/// A tie also needs an interval that rules out a difference of this factor, either way. Without
/// that, close medians may be luck.
inline constexpr double kWidestTieInterval = 1.2;

/// Tables and reports warn of a cell from which other programs took more than this of a turn.
inline constexpr double kBusyShare = 0.1;

struct Estimate {
  double median = 0;
  double low = 0;
  double high = 0;

  /// Whether the interval of a time is so wide that its median says little.
  bool is_noisy() const { return high > 1.5 * low; }
};

/// There must be a sample.
double median_of(std::vector<double> samples);

/// The median, between the order statistics that hold the true one at least 95% of the time
/// whatever the distribution. Needs kFewestSamples.
Estimate estimate_median(std::vector<double> samples);

/// `ratio`, with the 95% interval of `other` over `reference`, round by round, widened if need be
/// to hold it. Pairing the rounds cancels the machine's drift. With too few, it has no bounds.
Estimate estimate_ratio(double ratio, const std::vector<double>& reference,
                        const std::vector<double>& other);

/// How a backend compares with the one that has the lowest median.
enum class Rank : uint8_t { tied, slower, undecided };
inline Names names_for(Rank /*any*/) { return {"tied", "slower", "undecided"}; }

/// From its time over that of the fastest. Tables, reports and advice all rank by this.
Rank rank_of(const Estimate& ratio);

/// The same from the two backends' rounds.
Rank rank_of(const std::vector<double>& fastest, const std::vector<double>& other);

/// The times of one backend: of the op alone, and from a list of tensors and back.
struct TimesWithConversion {
  double op_ns;
  double end_to_end_ns;
};

/// How many ops in a row, with one conversion around them all, it takes for `faster` to be ahead of
/// `rival`. Its op alone must be the faster.
int64_t ops_to_repay_conversion(TimesWithConversion faster, TimesWithConversion rival);

}  // namespace jagbench

#pragma once

#include <cstddef>
#include <vector>

namespace jagbench {

/// The fewest samples whose median has a 95% interval.
inline constexpr size_t kFewestSamples = 6;

/// A time of up to so many times the best is a tie.
inline constexpr double kTieRatio = 1.05;

struct Estimate {
  double median = 0;
  double low = 0;
  double high = 0;
};

/// There must be a sample.
double median_of(std::vector<double> samples);

/// The median, between the order statistics that hold the true one at least 95% of the time
/// whatever the distribution. Needs kFewestSamples.
Estimate estimate_median(std::vector<double> samples);

/// Whether `other` cannot be told from `fastest`: its median is within 5%, or the interval of their
/// ratio, round by round, reaches 1. Pairing the rounds cancels the machine's drift.
bool ties_with(const std::vector<double>& fastest, const std::vector<double>& other);

}  // namespace jagbench

#pragma once

#include <cstddef>
#include <vector>

namespace jagbench {

/// The fewest samples whose median has a 95% interval.
inline constexpr size_t kFewestSamples = 6;

struct Estimate {
  double median = 0;
  double low = 0;
  double high = 0;
};

/// The median, between the order statistics that hold the true one at least 95% of the time
/// whatever the distribution. Needs kFewestSamples.
Estimate estimate_median(std::vector<double> samples);

/// Whether `other` cannot be told from `fastest`: their intervals overlap, or it is within 5%.
bool ties_with(const Estimate& fastest, const Estimate& other);

}  // namespace jagbench

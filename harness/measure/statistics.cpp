#include "harness/measure/statistics.h"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <stdexcept>

namespace jagbench {

double median_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

Estimate estimate_median(std::vector<double> samples) {
  const size_t count = samples.size();
  if (count < kFewestSamples) throw std::invalid_argument("too few samples for an interval");
  std::ranges::sort(samples);
  // The number of samples below the true median is binomial.
  const boost::math::binomial below(static_cast<double>(count), 0.5);
  size_t outside = 0;
  while (cdf(below, static_cast<double>(outside + 1)) <= 0.025) ++outside;
  return {median_of(samples), samples[outside], samples[count - 1 - outside]};
}

bool ties_with(const std::vector<double>& fastest, const std::vector<double>& other) {
  std::vector<double> ratios(std::min(fastest.size(), other.size()));
  for (size_t round = 0; round < ratios.size(); ++round)
    ratios[round] = other[round] / fastest[round];
  return estimate_median(other).median <= kTieRatio * estimate_median(fastest).median ||
         estimate_median(ratios).low <= 1;
}

}  // namespace jagbench

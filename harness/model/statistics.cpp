#include "harness/model/statistics.h"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <cmath>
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

Estimate estimate_ratio(double ratio, const std::vector<double>& reference,
                        const std::vector<double>& other) {
  std::vector<double> ratios(std::min(reference.size(), other.size()));
  for (size_t round = 0; round < ratios.size(); ++round)
    ratios[round] = other[round] / reference[round];
  if (ratios.size() < kFewestSamples) return {ratio, 0, HUGE_VAL};
  const Estimate by_rounds = estimate_median(ratios);
  return {ratio, std::min(by_rounds.low, ratio), std::max(by_rounds.high, ratio)};
}

Rank rank_of(const Estimate& ratio) {
  if (ratio.median > kTieRatio) return ratio.low > 1 ? Rank::slower : Rank::undecided;
  const bool narrow = ratio.low >= 1 / kWidestTieInterval && ratio.high <= kWidestTieInterval;
  return narrow ? Rank::tied : Rank::undecided;
}

Rank rank_of(const std::vector<double>& fastest, const std::vector<double>& other) {
  return rank_of(estimate_ratio(median_of(other) / median_of(fastest), fastest, other));
}

int64_t ops_to_repay_conversion(TimesWithConversion faster, TimesWithConversion rival) {
  const double behind = std::max(faster.end_to_end_ns - rival.end_to_end_ns, 0.0);
  return 1 + std::llround(std::ceil(behind / (rival.op_ns - faster.op_ns)));
}

}  // namespace jagbench

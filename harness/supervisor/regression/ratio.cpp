#include "harness/supervisor/regression/ratio.h"

#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

namespace jagbench {

const std::string& name_of(TimeVerdict verdict) {
  static const std::vector<std::string> names{"faster", "same", "slower", "inconclusive",
                                              "missing"};
  return names[static_cast<size_t>(verdict)];
}

Ratio ratio_around(double log_ratio, double standard_error, double degrees_of_freedom,
                   double error) {
  const boost::math::students_t student(degrees_of_freedom);
  const double reach = standard_error * quantile(complement(student, error / 2));
  return {std::exp(log_ratio), std::exp(log_ratio - reach), std::exp(log_ratio + reach)};
}

Ratio ratio_across_pairs(const std::vector<double>& log_ratios, double error) {
  const auto count = static_cast<double>(log_ratios.size());
  const double mean = std::reduce(log_ratios.begin(), log_ratios.end()) / count;
  double squares = 0;
  for (const double value : log_ratios) squares += (value - mean) * (value - mean);
  return ratio_around(mean, std::sqrt(squares / (count - 1) / count), count - 1, error);
}

TimeVerdict verdict_on(const Ratio& ratio, double threshold) {
  if (ratio.low > 1 && ratio.estimate > 1 + threshold) return TimeVerdict::slower;
  if (ratio.high < 1 && ratio.estimate < 1 / (1 + threshold)) return TimeVerdict::faster;
  return ratio.high < 1 + threshold ? TimeVerdict::same : TimeVerdict::inconclusive;
}

bool is_settled(const Ratio& ratio, double threshold) {
  return ratio.high < 1 + threshold || ratio.low > 1 + threshold;
}

double highest_likely_rate(size_t events, size_t trials) {
  return boost::math::binomial::find_upper_bound_on_p(static_cast<double>(trials),
                                                      static_cast<double>(events), 0.05);
}

}  // namespace jagbench

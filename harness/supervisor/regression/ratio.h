#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

// The statistics of a change in time. docs/gate.md has the method and its measured error rates.
namespace jagbench {

/// The most chance that any interval of one comparison misses the truth.
inline constexpr double kFamilyError = 0.05;

/// New time over base time, and its interval.
struct Ratio {
  double estimate;
  double low;
  double high;
};

enum class TimeVerdict : uint8_t { faster, same, slower, inconclusive, missing };

const std::string& name_of(TimeVerdict verdict);

/// Student's interval around `log_ratio`, which misses the truth with the chance `error`.
Ratio ratio_around(double log_ratio, double standard_error, double degrees_of_freedom,
                   double error);

/// From the log ratios of two or more independent pairs of processes.
Ratio ratio_across_pairs(const std::vector<double>& log_ratios, double error);

/// `threshold` is a fraction: 0.05 for 5%.
TimeVerdict verdict_on(const Ratio& ratio, double threshold);

/// Whether the interval lies on one side of the threshold, so that more pairs would add nothing.
bool is_settled(const Ratio& ratio, double threshold);

/// The rate that so few `events` in `trials` rule out with 95% confidence (Clopper and Pearson).
double highest_likely_rate(size_t events, size_t trials);

}  // namespace jagbench

#pragma once

#include <optional>
#include <string>
#include <vector>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include "harness/model/cell.h"
#include "harness/model/text/json.h"
#include "harness/supervisor/regression/case_comparison.h"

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

/// One cell in the base and in the new build. A side that lacks it has no status.
struct Change {
  std::string id;
  Axes axes;
  double threshold;
  Cell base{};
  Cell next{};
  /// Only if both ran.
  std::optional<Ratio> ratio{};
  /// From a gate: one for each pair of processes.
  std::vector<double> log_ratios{};

  TimeVerdict verdict() const;
  bool has_comparable_peaks() const;
  /// Why it fails the job. Empty if it passes.
  std::vector<std::string> faults() const;
  /// Whether only the new build ran it.
  bool is_new() const { return next.status == Status::ok && base.status != Status::ok; }
};

struct Comparison {
  std::vector<Change> cells;
  std::vector<std::string> warnings{};
  /// Only from a gate with plug-ins. The counts below are of cells alone.
  std::optional<CaseComparison> cases{};

  size_t count(TimeVerdict verdict) const;
  size_t failed() const;
  size_t timed() const { return cells.size() - count(TimeVerdict::missing); }
};

/// "crashed: the worker died", or that the side lacks the cell. One line.
std::string outcome_of(const Cell& side);

/// The numbers of pairs at which a cell is judged. The chance of error is divided among them, since
/// each look is another chance to be misled. All are even, so that both sides start first alike.
inline constexpr std::array<size_t, 6> kLooks{6, 10, 16, 26, 42, 68};

struct Measurer {
  /// Gives the cell at this place one more log ratio, or leaves one of its sides other than ok.
  std::function<void(size_t cell)> add_pair;
  /// Asked before each pair past the first look.
  std::function<bool()> has_time;
  /// Told before each pair how many of this look's are done.
  std::function<void(size_t look, size_t done, size_t total, const Change& next)> observer =
      nullptr;
};

/// Measures all cells up to the first look, and from then on those that are not settled, and gives
/// each its ratio. The correction is for the cells that run, or for `family` if that is more.
void measure_until_settled(std::vector<Change>& cells, const Measurer& measurer, size_t family = 0);

}  // namespace jagbench

#include "harness/supervisor/regression/comparison.h"

#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>
#include "impl/core/error.h"

namespace jagbench {
namespace {

bool is_resident(const Cell& side) { return side.measured.memory_method == "resident"; }

/// By how much two peaks of one backend may differ.
int64_t peak_slack(const Cell& base, const Cell& next) {
  constexpr int64_t kResidentSlack = 4 << 20;
  if (is_resident(base) || is_resident(next))
    return std::max(kResidentSlack, base.measured.peak_bytes / 20);
  // That method also counts the interpreter's own objects, which differ from process to process.
  return base.measured.memory_method == "tracemalloc" ? 65536 : 0;
}

}  // namespace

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

TimeVerdict Change::verdict() const {
  return ratio ? verdict_on(*ratio, threshold) : TimeVerdict::missing;
}

bool Change::has_comparable_peaks() const {
  // Resident memory is reported only where it is well above what was counted, by whatever method.
  return base.measured.memory_method == next.measured.memory_method || is_resident(base) ||
         is_resident(next);
}

std::vector<std::string> Change::faults() const {
  if (next.status && is_fault(*next.status)) return {outcome_of(next)};
  if (base.status != Status::ok) return {};
  if (next.status != Status::ok) return {"the base ran it, and now it is " + outcome_of(next)};
  std::vector<std::string> found;
  if (verdict() == TimeVerdict::slower)
    found.push_back(fmt::format("{:.1f}% slower", 100 * (ratio->estimate - 1)));
  if (has_comparable_peaks() &&
      next.measured.peak_bytes > base.measured.peak_bytes + peak_slack(base, next))
    found.push_back(fmt::format("peak bytes grew from {} to {}", base.measured.peak_bytes,
                                next.measured.peak_bytes));
  if (base.measured.launches && next.measured.launches > base.measured.launches)
    found.push_back(fmt::format("launches grew from {} to {}", *base.measured.launches,
                                *next.measured.launches));
  return found;
}

size_t Comparison::count(TimeVerdict verdict) const {
  return static_cast<size_t>(std::ranges::count(cells, verdict, &Change::verdict));
}

size_t Comparison::failed() const {
  return static_cast<size_t>(
      std::ranges::count_if(cells, [](const Change& cell) { return !cell.faults().empty(); }));
}

std::string outcome_of(const Cell& side) {
  if (!side.status) return "absent";
  const std::string& status = name_of(*side.status);
  if (side.reason.empty()) return status;
  return status + ": " + side.reason.substr(0, side.reason.find('\n'));
}

void measure_until_settled(std::vector<Change>& cells, const Measurer& measurer, size_t family) {
  std::vector<size_t> open(cells.size());
  std::iota(open.begin(), open.end(), 0);
  const auto has_dropped_out = [&](size_t cell) {
    return cells[cell].base.status != Status::ok || cells[cell].next.status != Status::ok;
  };
  bool in_time = true;
  for (size_t look = 0, pairs = 0; look < kLooks.size() && in_time; ++look) {
    // A pair of every cell at a time, so that each cell's pairs meet the machine's other moods.
    for (size_t done = 0; pairs < kLooks[look] && in_time; ++pairs) {
      const size_t total = done + (kLooks[look] - pairs) * open.size();
      for (const size_t cell : open) {
        in_time = look == 0 || measurer.has_time();
        if (!in_time) break;
        if (measurer.observer) measurer.observer(look, done++, total, cells[cell]);
        measurer.add_pair(cell);
        if (has_dropped_out(cell)) cells[cell].ratio.reset();
      }
      std::erase_if(open, has_dropped_out);
    }
    family = std::max(family, open.size());
    for (const size_t cell : open) {
      cells[cell].ratio = ratio_across_pairs(
          cells[cell].log_ratios, kFamilyError / static_cast<double>(family * kLooks.size()));
    }
    std::erase_if(
        open, [&](size_t cell) { return is_settled(*cells[cell].ratio, cells[cell].threshold); });
  }
}

}  // namespace jagbench

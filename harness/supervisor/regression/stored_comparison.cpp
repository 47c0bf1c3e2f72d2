#include "harness/supervisor/regression/stored_comparison.h"

#include <cmath>
#include <map>
#include <set>

#include "harness/model/statistics.h"

namespace jagbench {
namespace {

/// What is assumed of the noise, and for how many problems the assumption counts.
constexpr double kAssumedDeviation = 0.1;
constexpr double kAssumedProblems = 3;
/// Threads wait for the slowest of them, so a neighbour on any one core slows the whole call. That
/// can last for all of a problem's rounds, and then leaves no trace in its samples.
constexpr double kThreadedNoiseFactor = 2;
/// With fewer, one that changed cannot be told from the scatter.
constexpr size_t kFewestProblemsForScatter = 5;
/// A wider scatter is taken for changes in many cells, which must not hide themselves.
constexpr double kWidestScatter = 0.15;
/// Few enough to allow for tails heavier than a normal distribution's.
constexpr double kTailDegreesOfFreedom = 10;
constexpr double kDeviationsInMad = 1.4826;
constexpr double kDeviationsInInterval = 2 * 1.96;

/// A cell that both runs timed.
struct Timed {
  size_t place;
  const StoredResult* base;
  const StoredResult* next;

  bool is_threaded() const { return next->axes.threads > 1; }
  double log_ratio() const { return std::log(next->measured.time_ns / base->measured.time_ns); }
};

Cell side_from(const Result& result) {
  Cell cell{result.axes.backend, result.status, result.reason};
  cell.measured = result.measured;
  cell.samples.nanoseconds = {result.measured.time_ns};
  return cell;
}

/// Of the log of its median.
double variance_within_run(const Result& result) {
  return std::pow(
      std::log(result.measured.time_high_ns / result.measured.time_low_ns) / kDeviationsInInterval,
      2);
}

/// The log of a cell's median round over its fastest. Other work only ever adds time, and seldom to
/// every round, so this is about how much it added to the median.
double interference_in(const Result& result) {
  const std::vector<double>& times = result.measured.samples_ns;
  return std::log(median_of(times) / std::ranges::min(times));
}

/// A machine that was slower for a whole run leaves no scatter, but its plain loops were slower
/// too.
double drift_of_ceilings(const std::vector<Timed>& timed) {
  double drift = 0;
  for (const auto ceiling : {&Measurement::ceiling_gb_per_s, &Measurement::ceiling_gflop_per_s}) {
    std::vector<double> changes;
    for (const Timed& cell : timed) {
      const auto before = cell.base->measured.*ceiling;
      const auto after = cell.next->measured.*ceiling;
      if (before && after) changes.push_back(std::log(*after / *before));
    }
    if (!changes.empty()) drift = std::max(drift, std::abs(median_of(changes)));
  }
  return drift;
}

/// Cells on one thread and on several scatter so differently that neither can speak for the other.
RunNoise noise_among(const std::vector<Timed>& timed, bool threaded) {
  std::vector<double> log_ratios;
  std::set<std::string> problems;
  for (const Timed& cell : timed) {
    if (cell.is_threaded() != threaded) continue;
    log_ratios.push_back(cell.log_ratio());
    problems.insert(cell.next->problem);
  }
  return noise_between_runs(log_ratios, problems.size(), threaded);
}

void add_ratios(const std::vector<Timed>& timed, Comparison& comparison) {
  std::vector<Timed> measured_twice;
  for (const Timed& cell : timed) {
    if (Json(cell.base->measured) == Json(cell.next->measured)) {
      comparison.cells[cell.place].ratio = {1, 1, 1};
      continue;
    }
    measured_twice.push_back(cell);
  }
  if (const size_t copies = timed.size() - measured_twice.size(); copies > 0) {
    comparison.warnings.push_back(fmt::format(
        "{} of {} results are one and the same measurement in both runs", copies, timed.size()));
  }
  const RunNoise of_one_thread = noise_among(measured_twice, false);
  const RunNoise of_threads = noise_among(measured_twice, true);
  const double drift = drift_of_ceilings(measured_twice);
  if (drift > kDefaultThreshold) {
    comparison.warnings.push_back(fmt::format(
        "the machine's own speed differed by {:.0f}% between the runs, which widens every interval",
        100 * std::expm1(drift)));
  }
  for (const Timed& cell : measured_twice) {
    const RunNoise& noise = cell.is_threaded() ? of_threads : of_one_thread;
    const double variance = noise.deviation * noise.deviation + variance_within_run(*cell.base) +
                            variance_within_run(*cell.next);
    const Ratio ratio =
        ratio_around(cell.log_ratio(), std::sqrt(variance), noise.degrees_of_freedom,
                     kFamilyError / static_cast<double>(measured_twice.size()));
    // Interference can explain a change only in the direction of the run that had more of it.
    const double interference = interference_in(*cell.next) - interference_in(*cell.base);
    comparison.cells[cell.place].ratio = {
        ratio.estimate, ratio.low * std::exp(-drift - std::max(interference, 0.0)),
        ratio.high * std::exp(drift + std::max(-interference, 0.0))};
  }
}

Names differences_in_setting(const RunHeader& base, const RunHeader& next) {
  Names warnings;
  for (const auto& [key, was, is] : differences(base, next)) {
    // Two commits are what a comparison is for.
    if (key == "build.version" || key == "build.commit") continue;
    const char* what = key == "build.type"       ? "build types"
                       : key == "build.compiler" ? "compilers"
                                                 : "machines";
    warnings.push_back(fmt::format("the runs are of different {}: {} was {} and is {}", what,
                                   key.substr(key.find('.') + 1), was, is));
  }
  return warnings;
}

}  // namespace

RunNoise noise_between_runs(const std::vector<double>& log_ratios, size_t problems, bool threaded) {
  const double factor = threaded ? kThreadedNoiseFactor : 1;
  const double assumed = factor * kAssumedDeviation;
  if (problems < kFewestProblemsForScatter) return {assumed, kTailDegreesOfFreedom};
  const double centre = median_of(log_ratios);
  std::vector<double> distances(log_ratios.size());
  std::ranges::transform(log_ratios, distances.begin(),
                         [&](double value) { return std::abs(value - centre); });
  const double scatter = std::min(kDeviationsInMad * median_of(distances), factor * kWidestScatter);
  const auto weight = static_cast<double>(problems - 1);
  return {std::sqrt((kAssumedProblems * assumed * assumed + weight * scatter * scatter) /
                    (kAssumedProblems + weight)),
          kTailDegreesOfFreedom};
}

Comparison compare_runs(const StoredRun& base, const StoredRun& next,
                        std::optional<double> threshold) {
  Comparison comparison{{}, differences_in_setting(base.header, next.header)};
  for (const StoredRun* run : {&base, &next})
    comparison.warnings.insert(comparison.warnings.end(), run->warnings.begin(),
                               run->warnings.end());
  if (!threshold) threshold = next.header.settings.threshold_or_default();

  std::map<std::string, const StoredResult*> unmatched;
  for (const StoredResult& result : base.results) unmatched[result.id] = &result;
  const size_t in_base = unmatched.size();
  std::vector<Timed> timed;
  for (const StoredResult& result : next.results) {
    Change change{
        result.id, result.axes, result.threshold.value_or(*threshold), {}, side_from(result)};
    if (const auto before = unmatched.extract(change.id)) {
      change.base = side_from(*before.mapped());
      if (before.mapped()->is_ok() && result.is_ok())
        timed.push_back({comparison.cells.size(), before.mapped(), &result});
    }
    comparison.cells.push_back(std::move(change));
  }
  if (unmatched.size() == in_base)
    refuse(
        "the runs have no cell in common: their ops, backends, sizes, weights, threads or seeds "
        "differ");
  for (const Result& result : base.results) {
    if (unmatched.contains(result.id))
      comparison.cells.push_back({result.id, result.axes, *threshold, side_from(result)});
  }
  add_ratios(timed, comparison);
  return comparison;
}

}  // namespace jagbench

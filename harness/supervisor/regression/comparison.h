#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/model/cell.h"
#include "harness/model/text/json.h"
#include "harness/supervisor/regression/case_comparison.h"
#include "harness/supervisor/regression/ratio.h"

namespace jagbench {

inline constexpr double kDefaultThreshold = 0.05;

/// One cell in the base and in the new build. A side that lacks it has no status.
struct Change {
  std::string id;
  /// What defines it, the backend included, under the names in the results.
  Json axes;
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

}  // namespace jagbench

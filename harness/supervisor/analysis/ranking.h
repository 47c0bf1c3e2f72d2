#pragma once

#include <string>
#include <vector>

#include "harness/model/statistics.h"
#include "harness/supervisor/results/stored_run.h"

namespace jagbench {

/// `other`'s time over `reference`'s. Both are ok, and of one problem. The interval allows for the
/// time that other programs took from either.
Estimate time_ratio(const Result& reference, const Result& other);

/// The cells of one problem on one machine. Only those that are ok are ever compared.
struct RankedProblem {
  /// As they are stored.
  std::vector<const StoredResult*> cells{};
  /// Those that are ok, from the lowest median up.
  std::vector<const StoredResult*> by_time{};

  /// Any cell, for what they all share.
  const StoredResult& first() const { return *cells.front(); }
  /// Null if none is ok.
  const Result* fastest() const { return by_time.empty() ? nullptr : by_time.front(); }
  /// Null if it has no such cell.
  const Result* find(const std::string& backend) const;

  /// Of a cell that is ok, against the fastest.
  Rank rank(const Result& cell) const;
  /// Whether noise leaves it without a winner.
  bool is_undecided() const;
};

/// In the order of their first cells. They point into `results`.
std::vector<RankedProblem> ranked_problems(const std::vector<StoredResult>& results);

}  // namespace jagbench

#pragma once

#include <string>
#include <vector>

#include "harness/model/statistics.h"
#include "harness/supervisor/advise/survey.h"

namespace jagbench::advise {

/// How a backend did on the average batch of some batch samples.
struct BackendSummary {
  std::string name;
  BatchLayout layout;
  /// As timed.
  double measured_ns = 0;
  double measured_bytes = 0;
  /// Time for each unit of cost, from which other batches are estimated.
  double ns_per_cost = 0;
  double padded_share = 0;
  /// The sum over the batch samples of each round's time.
  std::vector<double> rounds{};

  double ns_for(const CostEstimate& cost) const { return ns_per_cost * cost.with(padded_share); }
};

/// Of the candidates that every batch sample measured. None if there is no batch sample.
std::vector<BackendSummary> summaries_in(const std::vector<BatchSample>& batch_samples,
                                         const std::vector<Candidate>& candidates);

/// How much the machine disturbed the batch samples: the median, over their cells, of a cell's
/// upper quartile over its fastest round. There must be a measured cell.
double noise_in(const std::vector<BatchSample>& batch_samples);

/// `other`'s time over `one`'s, as measured, with a 95% interval from their rounds.
Estimate speedup_over(const BackendSummary& one, const BackendSummary& other);

/// How `other` compares with `one`, by a sweep's rule. It counts as tied if it is plainly faster,
/// since advice asks only whether it keeps up.
Rank rank_against(const BackendSummary& one, const BackendSummary& other);

}  // namespace jagbench::advise

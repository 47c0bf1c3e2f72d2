#pragma once

#include <string>
#include <vector>

#include "harness/advise/survey.h"
#include "harness/measure/statistics.h"

namespace jagbench::advise {

/// How a backend did on the average batch of some trials.
struct Standing {
  std::string name;
  /// As timed.
  double measured_ns = 0;
  double measured_bytes = 0;
  /// Time for each unit of effort, from which other batches are estimated.
  double ns_an_effort = 0;
  double padded_share = 0;
  /// The sum over the trials of each round's time.
  std::vector<double> rounds{};

  double ns_for(const Effort& effort) const { return ns_an_effort * effort.with(padded_share); }
};

/// Of the candidates that every trial measured. None if there is no trial.
std::vector<Standing> standings_in(const std::vector<Trial>& trials,
                                   const std::vector<Candidate>& candidates);

/// How much the machine disturbed the trials: the median, over their cells, of a cell's upper
/// quartile over its fastest round. There must be a measured cell.
double noise_in(const std::vector<Trial>& trials);

/// `other`'s time over `one`'s, as measured, with a 95% interval from their rounds.
Estimate speedup_over(const Standing& one, const Standing& other);

/// How `other` compares with `one`, by a sweep's rule. It counts as tied if it is plainly faster,
/// since advice asks only whether it keeps up.
Rank rank_against(const Standing& one, const Standing& other);

}  // namespace jagbench::advise

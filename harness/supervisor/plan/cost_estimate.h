#pragma once

#include <string>
#include <vector>
#include "harness/model/catalog.h"
#include "impl/ops/op.h"

namespace jagbench {

/// What a call asks of a machine, in seconds at nominal rates: those of two cores, or of a GPU.
struct CostEstimate {
  double useful = 0;
  double padded = 0;
  /// Real rows or pixels, which is what a conversion's time follows.
  double rows = 0;

  /// For a backend that computes `padded_share` of the padding.
  double with(double padded_share) const { return useful + padded_share * (padded - useful); }
};

CostEstimate cost_of(const Problem& problem);

/// About how much of the work that `padded` wastes on a problem a backend does too.
double padded_share_of(const Backend& backend, const Problem& problem);

/// About how many seconds each of a problem's cells adds to a sweep, checking included. It
/// measures nothing, so it is the same on every machine.
std::vector<double> estimated_seconds(const Catalog& catalog, const Problem& problem,
                                      const std::vector<std::string>& backends, int threads,
                                      double min_time_seconds);

}  // namespace jagbench

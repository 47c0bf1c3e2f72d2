#pragma once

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

}  // namespace jagbench

#pragma once

#include <cstddef>
#include <vector>

#include "impl/ops/op.h"

namespace jagbench::advise {

/// What a call asks of a machine, in seconds at nominal rates. Only ratios of these are reported.
struct Effort {
  double useful = 0;
  double padded = 0;
  /// Real rows or pixels, which is what a conversion's time follows.
  double rows = 0;

  /// For a backend that computes `padded_share` of the padding.
  double with(double padded_share) const { return useful + padded_share * (padded - useful); }
};

Effort effort_of(const Problem& problem);
/// There must be one.
Effort mean_of(const std::vector<Effort>& efforts);

/// Up to `count` batches that cost on average what all of them do. The batches are cut into equal
/// groups by cost, and each gives the one nearest to its mean. The middle ones come first.
std::vector<size_t> representatives(const std::vector<Effort>& batches, size_t count);

}  // namespace jagbench::advise

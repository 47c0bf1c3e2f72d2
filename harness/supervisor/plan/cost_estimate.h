#pragma once

#include <string>
#include <vector>
#include "harness/model/catalog.h"
#include "impl/ops/op.h"

namespace jagbench {

/// Roughly what two cores or a GPU get through in a second.
struct NominalRates {
  double flops;
  double bytes;
  double items;
};

inline NominalRates nominal_rates(Device device) {
  return is_gpu(device) ? NominalRates{5e13, 1e12, 1e9} : NominalRates{1e11, 2e10, 2e7};
}

/// About how much of the work that `padded` wastes on a problem a backend does too.
double padded_share_of(const Backend& backend, const Problem& problem);

/// About how many seconds each of a problem's cells adds to a sweep, checking included. It
/// measures nothing, so it is the same on every machine.
std::vector<double> estimated_seconds(const Catalog& catalog, const Problem& problem,
                                      const std::vector<std::string>& backends, int threads,
                                      double min_time_seconds);

}  // namespace jagbench

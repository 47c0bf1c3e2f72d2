#pragma once

#include <cstdint>

#include "impl/ops/op.h"

namespace jagbench {

/// A call's useful bytes, by what happens to them.
struct Traffic {
  int64_t read = 0;
  int64_t updated = 0;  ///< Read and then written, so they count twice in a rate.
  int64_t written = 0;
  double zero_share = 0;  ///< Of those that are written.

  int64_t footprint() const { return read + updated + written; }
  /// What measuring its ceilings takes: the footprint, or if less, enough to be far beyond the
  /// cache.
  int64_t probe_bytes(int threads) const;
};

Traffic traffic_of(const Problem& problem);

/// What the CPU can do at best for one problem.
struct Ceilings {
  double gb_per_s = 0;
  double gflop_per_s = 0;

  /// The least time that `work` could take, over the time that it took.
  double share(const Work& work, double nanoseconds) const;
};

}  // namespace jagbench

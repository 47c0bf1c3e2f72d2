#pragma once

#include <map>
#include <vector>

#include "impl/core/tensor.h"
#include "impl/kernels/cpu/plain_loops.h"
#include "impl/kernels/kernel.h"

// What the CPU can do at best for one problem, measured beside its backends.
namespace jagbench {

/// A call's useful bytes, by what happens to them.
struct Traffic {
  int64_t read = 0;
  int64_t updated = 0;  ///< Read and then written, so they count twice in a rate.
  int64_t written = 0;
  double zero_share = 0;  ///< Of those that are written.

  int64_t footprint() const { return read + updated + written; }
};

Traffic traffic_of(const Problem& problem);

/// The sets of streams whose mix is nearest to the traffic's. Which is fastest depends on the CPU.
std::vector<cpu::Streams> streams_like(const Traffic& traffic);

struct Ceilings {
  double gb_per_s;
  double gflop_per_s;

  /// The least time that `work` could take, over the time that it took.
  double share(const Work& work, double nanoseconds) const;
};

class CeilingProbe {
 public:
  /// The traffic's footprint, or if that is less, enough to be far beyond the cache.
  static int64_t bytes_for(const Traffic& traffic, int threads);

  /// Tries each of `streams_like`, and keeps the fastest with each kind of store and of fetching.
  CeilingProbe(const Traffic& traffic, DType dtype, int threads);

  /// Takes a few milliseconds, or beyond the cache a few passes over its bytes.
  Ceilings sample() const;

 private:
  double gb_per_s(const cpu::Streams& streams, double nanoseconds) const;
  double gflop_per_s() const;

  DType dtype_;
  Threads threads_;
  int64_t bytes_;
  Tensor memory_;
  /// Which kind wins near the size of the cache depends on what else is using it at the time.
  std::map<std::pair<bool, bool>, cpu::Streams> fastest_;
};

}  // namespace jagbench

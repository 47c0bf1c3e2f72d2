#pragma once

#include <map>
#include <vector>

#include "harness/model/roofline.h"
#include "impl/core/tensor.h"
#include "impl/kernels/cpu/plain_loops.h"
#include "impl/kernels/kernel.h"

// What the CPU can do at best for one problem, measured beside its backends.
namespace jagbench {

/// The sets of streams whose mix is nearest to the traffic's. Which is fastest depends on the CPU.
std::vector<cpu::Streams> streams_like(const Traffic& traffic);

class CeilingProbe {
 public:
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

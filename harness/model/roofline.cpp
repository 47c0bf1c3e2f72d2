#include "harness/model/roofline.h"

#include <algorithm>

#include "impl/kernels/cpu/cache.h"

namespace jagbench {

Traffic traffic_of(const Problem& problem) {
  Traffic traffic;
  for (const Operand& output : problem.outputs)
    (problem.updates_in_place(output.name) ? traffic.updated : traffic.written) += output.bytes();
  traffic.read = work_of(problem).bytes - traffic.written - 2 * traffic.updated;
  if (traffic.written > 0)
    traffic.zero_share = problem.zero_bytes / static_cast<double>(traffic.written);
  return traffic;
}

double Ceilings::share(const Work& work, double nanoseconds) const {
  return std::max(static_cast<double>(work.bytes) / gb_per_s, work.flops / gflop_per_s) /
         nanoseconds;
}

int64_t Traffic::probe_bytes(int threads) const {
  // A cache that does not evict in order keeps a part of a larger stream.
  constexpr int64_t kMostCaches = 8;
  return std::min(footprint(), kMostCaches * cpu::cache_bytes_for(threads));
}

}  // namespace jagbench

#include "harness/supervisor/plan/cost_estimate.h"

#include <algorithm>

namespace jagbench {

CostEstimate cost_of(const Problem& problem) {
  const bool on_gpu = is_gpu(problem.device);
  const double flops_a_second = on_gpu ? 5e13 : 1e11;
  const double bytes_a_second = on_gpu ? 1e12 : 2e10;
  const double seconds_an_item = on_gpu ? 1e-9 : 5e-8;

  const Work work = work_of(problem);
  const double items = static_cast<double>(problem.batch()) * seconds_an_item;
  const double traffic = static_cast<double>(work.bytes) / bytes_a_second;
  const double useful = items + traffic + work.flops / flops_a_second;
  const double padded = items + traffic / problem.fill() + work.padded_flops / flops_a_second;
  return {useful, problem.computes_padding ? std::max(useful, padded) : useful,
          static_cast<double>(problem.lengths.total())};
}

}  // namespace jagbench

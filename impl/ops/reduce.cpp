#include <array>

#include "impl/kernels/cpu/kernels.h"
#include "impl/ops/definitions.h"
#include "impl/ops/shape_rules.h"

namespace jagbench::ops {
namespace {

struct Member {
  const char* name;
  const char* summary;
  double flops;
  bool has_backward;
};

/// In the order of Reduction.
constexpr std::array kMembers{
    Member{"sum", "the sum of each item's rows", 1, true},
    Member{"mean", "the mean of each item's rows", 1, true},
    Member{"max", "the maximum of each item's rows", 1, true},
    Member{"var", "the variance of each item's rows", 4, false},
    Member{"sentence_embedding", "the sum of each item's rows over the root of their number", 1,
           false},
};

void shape_rule(Problem& problem) {
  const int64_t width = require_rows(problem, "x");
  problem.outputs = {{"y", Role::per_item, problem.dtype(), {problem.batch(), width}}};
}

}  // namespace

Op reduce(Reduction reduction) {
  const Member& member = kMembers[static_cast<size_t>(reduction)];
  const KernelFactory backward = [reduction](const KernelSetup& setup) {
    return cpu::reduce_backward(setup, reduction);
  };
  const bool max = reduction == Reduction::max;
  return {
      .name = member.name,
      .summary = member.summary,
      .inputs = {{"x"}},
      .shape_rule = shape_rule,
      .item_flops = flops_per_element(member.flops),
      .cpu_kernel = [reduction](const KernelSetup& setup) { return cpu::reduce(setup, reduction); },
      .cpu_backward = member.has_backward ? backward : nullptr,
      .on_gpu = member.has_backward ? OnGpu::both : OnGpu::forward,
      // The gradients of a sum and a mean are copies of one row.
      .backward_flops = max ? 4.0 : 0.0,
      .backward_reads_inputs = max,
  };
}

}  // namespace jagbench::ops

#include <array>

#include "impl/kernels/cpu/kernels.h"
#include "impl/ops/definitions.h"
#include "impl/ops/shape_rules.h"

namespace jagbench::ops {
namespace {

/// In the order of Reduction.
constexpr std::array kNames{"sum", "mean", "max"};

void shape_rule(Problem& problem) {
  const int64_t width = require_rows(problem, "x");
  problem.outputs = {{"y", Role::per_item, problem.dtype(), {problem.batch(), width}}};
}

}  // namespace

Op reduce(Reduction reduction) {
  const std::string name = kNames[static_cast<size_t>(reduction)];
  return {
      .name = name,
      .summary = name + " over each item's rows",
      .inputs = {{"x"}},
      .shape_rule = shape_rule,
      .item_flops = flops_per_element(1),
      .cpu_kernel = [reduction](const KernelSetup& setup) { return cpu::reduce(setup, reduction); },
  };
}

}  // namespace jagbench::ops

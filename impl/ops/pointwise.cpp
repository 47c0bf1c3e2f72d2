#include "impl/core/error.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/ops/definitions.h"
#include "impl/ops/shape_rules.h"

namespace jagbench::ops {
namespace {

using Names = std::vector<std::string>;

/// In the order of Function.
const Names& function_names() {
  static const Names names{"relu", "gelu", "silu", "sin", "cos", "exp"};
  return names;
}

std::vector<Function> chained_functions(const Problem& problem) {
  std::vector<Function> functions;
  for (const std::string& name : problem.param<Names>("fns")) {
    functions.push_back(static_cast<Function>(choice_index("function", name, function_names())));
  }
  return functions;
}

void same_shape(Problem& problem) {
  const Operand& x = require_ragged(problem, "x");
  problem.outputs = {ragged_output("y", x, x.shape)};
}

}  // namespace

Op pointwise(Function function) {
  const std::string& name = function_names()[static_cast<size_t>(function)];
  return {
      .name = name,
      .summary = name + " of each element",
      .inputs = {{"x"}},
      .shape_rule = same_shape,
      .item_flops = flops_per_element(1),
      .cpu_kernel =
          [function](const KernelSetup& setup) { return cpu::pointwise(setup, {function}); },
      .cpu_backward =
          [function](const KernelSetup& setup) {
            return cpu::pointwise_backward(setup, {function});
          },
      .elementwise = true,
  };
}

Op chain() {
  return {
      .name = "chain",
      .summary = "pointwise functions one after another, in one pass",
      .inputs = {{"x"}},
      .defaults = {{"fns", Names{"sin", "cos", "silu"}}},
      .shape_rule =
          [](Problem& problem) {
            if (chained_functions(problem).empty()) refuse("fns must name at least one function");
            same_shape(problem);
          },
      .item_flops =
          [](const Problem& problem, Extent extent) {
            const auto count = static_cast<double>(problem.param<Names>("fns").size());
            return flops_per_element(count)(problem, extent);
          },
      .cpu_kernel =
          [](const KernelSetup& setup) {
            return cpu::pointwise(setup, chained_functions(setup.problem));
          },
      .cpu_backward =
          [](const KernelSetup& setup) {
            return cpu::pointwise_backward(setup, chained_functions(setup.problem));
          },
      .elementwise = true,
  };
}

}  // namespace jagbench::ops

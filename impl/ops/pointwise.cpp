#include "impl/core/error.h"
#include "impl/kernels/cpu/kernels.h"
#include "impl/ops/definitions.h"
#include "impl/ops/functions.h"
#include "impl/ops/shape_rules.h"

namespace jagbench::ops {

using Names = std::vector<std::string>;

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
      .on_gpu = OnGpu::both,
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
            if (functions_of(problem).empty()) refuse("fns must name at least one function");
            same_shape(problem);
          },
      .item_flops =
          [](const Problem& problem, Extent extent) {
            const auto count = static_cast<double>(problem.param<Names>("fns").size());
            return flops_per_element(count)(problem, extent);
          },
      .cpu_kernel =
          [](const KernelSetup& setup) {
            return cpu::pointwise(setup, functions_of(setup.problem));
          },
      .cpu_backward =
          [](const KernelSetup& setup) {
            return cpu::pointwise_backward(setup, functions_of(setup.problem));
          },
      .on_gpu = OnGpu::both,
      .elementwise = true,
      .why_unsupported = [](const Problem& problem) -> std::optional<std::string> {
        if (!is_gpu(problem.device) || functions_of(problem).size() <= kLongestChainOnGpu)
          return std::nullopt;
        return fmt::format("on a GPU, chain takes at most {} functions", kLongestChainOnGpu);
      },
  };
}

}  // namespace jagbench::ops

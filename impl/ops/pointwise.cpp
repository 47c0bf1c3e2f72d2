#include "impl/core/error.h"
#include "impl/ops/families.h"
#include "impl/ops/shape_rules.h"

namespace jagbench {
namespace {

using Names = std::vector<std::string>;

Op pointwise(const std::string& name) {
  return {
      .name = name,
      .summary = name + " of each element",
      .inputs = {{"x"}},
      .shape_rule = same_shape,
      .item_flops = flops_per_element(1),
      .on_gpu = OnGpu::both,
      .elementwise = true,
      .row_mixing = RowMixing::none,
  };
}

}  // namespace

std::vector<Function> functions_of(const Problem& problem) {
  // In the order of the enumeration.
  static const Names known{"relu", "gelu", "silu", "sin", "cos", "exp"};
  if (problem.params.contains("approximate") &&
      choice_index("approximate", problem.param<std::string>("approximate"), {"none", "tanh"}) > 0)
    return {Function::gelu_tanh};
  const Names names =
      problem.params.contains("fns") ? problem.param<Names>("fns") : Names{problem.op->name};
  std::vector<Function> functions;
  for (const std::string& name : names)
    functions.push_back(static_cast<Function>(choice_index("function", name, known)));
  return functions;
}

namespace ops {

Op relu() { return pointwise("relu"); }

Op gelu() {
  Op op = pointwise("gelu");
  op.defaults = {{"approximate", std::string("none")}};
  op.options = {{"approximate"}};
  op.shape_rule = [](Problem& problem) {
    // This refuses an unknown approximation.
    functions_of(problem);
    same_shape(problem);
  };
  return op;
}

Op silu() { return pointwise("silu"); }
Op sin() { return pointwise("sin"); }
Op cos() { return pointwise("cos"); }
Op exp() { return pointwise("exp"); }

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
      .on_gpu = OnGpu::both,
      .elementwise = true,
      .row_mixing = RowMixing::none,
      .why_unsupported = [](const Problem& problem) -> std::optional<std::string> {
        if (!is_gpu(problem.device) || functions_of(problem).size() <= kLongestChainOnGpu)
          return std::nullopt;
        return fmt::format("on a GPU, chain takes at most {} functions", kLongestChainOnGpu);
      },
  };
}

}  // namespace ops
}  // namespace jagbench

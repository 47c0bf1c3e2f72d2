#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"

namespace jagbench::ops {
namespace {

void adamw_rule(Problem& problem) {
  for (const char* name : {"lr", "eps", "weight_decay"}) require_not_negative(problem, name);
  for (const char* name : {"beta1", "beta2"}) {
    const double beta = require_not_negative(problem, name);
    if (beta >= 1) refuse("{} must be below 1, got {}", name, beta);
  }
  require_whole("step", problem.param<double>("step"), 1, int64_t{1} << 53);
  const Operand& param = require_ragged(problem, "param");
  for (const char* name : {"grad", "exp_avg", "exp_avg_sq"})
    require_same_items(param, require_ragged(problem, name));
  problem.outputs = {param, problem.input("exp_avg"), problem.input("exp_avg_sq")};
}

}  // namespace

Op adamw() {
  return {
      .name = "adamw",
      .summary = "one AdamW step on a list of parameters, in place",
      .inputs = {{"param"}, {"grad"}, {"exp_avg"}, {"exp_avg_sq"}},
      .defaults = {{"lr", 1e-3},
                   {"beta1", 0.9},
                   {"beta2", 0.999},
                   {"eps", 1e-8},
                   {"weight_decay", 0.01},
                   {"step", 1.0}},
      .shape_rule = adamw_rule,
      // Three for the mean, four for the squares, three for the divisor and four for the step.
      .item_flops = flops_per_element(14),
      .on_gpu = OnGpu::forward,
      .elementwise = true,
      .padded_with_mask = false,
      .row_mixing = RowMixing::none,
  };
}

}  // namespace jagbench::ops

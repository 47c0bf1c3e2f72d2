#include "impl/ops/shape_rules.h"

namespace jagbench::ops {

Op l2_norm() {
  return {
      .name = "l2_norm",
      .summary = "the Euclidean norm of all of each item's elements",
      .inputs = {{"x"}},
      .shape_rule =
          [](Problem& problem) {
            const DType dtype = require_ragged(problem, "x").dtype;
            problem.outputs = {{"y", Role::per_item, dtype, {problem.batch()}}};
          },
      .item_flops = flops_per_element(2),
      .on_gpu = OnGpu::forward,
  };
}

}  // namespace jagbench::ops

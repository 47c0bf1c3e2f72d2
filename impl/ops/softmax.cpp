#include "impl/ops/shape_rules.h"

namespace jagbench::ops {

Op softmax() {
  return {
      .name = "softmax",
      .summary = "softmax along each item's rows",
      .inputs = {{"x"}},
      .shape_rule = same_rows,
      // Compare, subtract, exp, add, scale.
      .item_flops = flops_per_element(5),
      .on_gpu = OnGpu::both,
  };
}

}  // namespace jagbench::ops

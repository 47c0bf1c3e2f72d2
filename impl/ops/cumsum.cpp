#include "impl/ops/shape_rules.h"

namespace jagbench::ops {

Op cumsum() {
  return {
      .name = "cumsum",
      .summary = "running sums along each item's rows",
      .inputs = {{"x"}},
      .shape_rule = same_rows,
      .item_flops = flops_per_element(1),
      .on_gpu = OnGpu::forward,
  };
}

}  // namespace jagbench::ops

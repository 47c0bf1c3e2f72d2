#include "impl/ops/shape_rules.h"

namespace jagbench::ops {

Op transfer() {
  return {
      .name = "transfer",
      .summary = "a round trip between the GPU and the host; on the cpu, one copy",
      .inputs = {{"x"}},
      .shape_rule = same_shape,
      .item_flops = flops_per_element(0),
      .on_gpu = OnGpu::forward,
      .elementwise = true,
      .row_mixing = RowMixing::none,
  };
}

}  // namespace jagbench::ops

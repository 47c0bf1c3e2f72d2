#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"

namespace jagbench::ops {

Op cast() {
  return {
      .name = "cast",
      .summary = "each element rounded to another float type",
      .inputs = {{"x"}},
      .defaults = {{"to", std::string("bf16")}},
      .shape_rule =
          [](Problem& problem) {
            same_shape(problem);
            problem.outputs[0].dtype = parse_float_dtype(problem.param<std::string>("to"));
          },
      .item_flops = flops_per_element(0),
      .on_gpu = OnGpu::forward,
      .elementwise = true,
      .row_mixing = RowMixing::none,
  };
}

}  // namespace jagbench::ops

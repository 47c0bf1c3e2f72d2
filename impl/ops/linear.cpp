#include "impl/ops/shape_rules.h"

namespace jagbench::ops {
namespace {

void linear_rule(Problem& problem) {
  const Dims weight = require_dense(problem, "weight", 2).shape;
  require_shape(problem, "weight", {weight[0], require_rows(problem, "x", weight[1])});
  require_shape(problem, "bias", {weight[0]});
  problem.outputs = {ragged_output("y", problem.input("x"), {weight[0]})};
}

}  // namespace

Op linear() {
  return {
      .name = "linear",
      .summary = "each row times a shared matrix, plus a bias",
      .inputs = {{"x"}, {"weight"}, {.name = "bias", .optional = true}},
      .shape_rule = linear_rule,
      .item_flops =
          [](const Problem& problem, Extent extent) {
            return product_of(2, extent.rows, problem.input("weight").elements());
          },
      .on_gpu = OnGpu::both,
      .row_mixing = RowMixing::none,
      .has_weights = true,
  };
}

}  // namespace jagbench::ops

#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"

namespace jagbench::ops {
namespace {

void encoder_layer_rule(Problem& problem) {
  require_not_negative(problem, "eps");
  const int64_t heads = require_whole("heads", problem.param<double>("heads"), 1, INT32_MAX);
  const Dims ff1 = require_dense(problem, "ff1_weight", 2).shape;
  const int64_t width = require_rows(problem, "x", ff1[1]);
  const auto require_layer = [&](const std::string& name, const Dims& weight) {
    require_shape(problem, name + "_weight", weight);
    require_shape(problem, name + "_bias", {weight[0]});
  };
  require_layer("in", {checked_product(3, width), width});
  require_layer("out", {width, width});
  require_layer("ff1", {ff1[0], width});
  require_layer("ff2", {width, ff1[0]});
  require_layer("norm1", {width});
  require_layer("norm2", {width});
  if (width % heads != 0) refuse("{} heads do not divide the width {}", heads, width);
  problem.outputs = {ragged_output("y", problem.input("x"), {width})};
}

/// The matrix products alone.
double encoder_layer_flops(const Problem& problem, Extent extent) {
  const Dims& ff1 = problem.input("ff1_weight").shape;
  return product_of(4, extent.rows, ff1[1], 2 * ff1[1] + ff1[0] + extent.rows);
}

std::vector<OpInput> encoder_layer_inputs() {
  std::vector<OpInput> specs{{"x"}};
  for (const std::string layer : {"in", "out", "ff1", "ff2", "norm1", "norm2"}) {
    specs.push_back({layer + "_weight"});
    specs.push_back({.name = layer + "_bias", .optional = true});
  }
  return specs;
}

}  // namespace

Op encoder_layer() {
  return {
      .name = "encoder_layer",
      .summary = "a transformer encoder layer, with a norm after each residual",
      .inputs = encoder_layer_inputs(),
      .defaults = {{"heads", 4.0}, {"eps", 1e-5}},
      .shape_rule = encoder_layer_rule,
      .item_flops = encoder_layer_flops,
      .on_gpu = OnGpu::forward,
      .row_mixing = RowMixing::attention,
      .has_weights = true,
  };
}

}  // namespace jagbench::ops

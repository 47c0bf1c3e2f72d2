#include <cmath>

#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"

namespace jagbench::ops {
namespace {

void to_padded_rule(Problem& problem) {
  const Operand& x = require_batch(problem, "x");
  if (x.grids && (x.grids->front().rank() > 2 || x.shape.rank() == 0))
    refuse("x must have items <L, D> or <H, W, C>, got {}", shape_text(x));
  if (x.grids) pad_as_planes(problem);
  const double value = problem.param<double>("value");
  if (!can_hold(x.dtype, value)) refuse("{} cannot hold the value {}", name_of(x.dtype), value);
  const Extent largest = problem.largest_extent();
  Dims shape{problem.batch(), largest.rows};
  if (x.grids) shape.push_back(largest.width);
  if (const auto* length = std::get_if<double>(&problem.params.at("length"))) {
    if (*length != std::floor(*length) || *length > 0x1p53)
      refuse("length must be a whole number, got {}", *length);
    if (*length < static_cast<double>(shape[1]))
      refuse("length is {}, but the longest item has {} rows", *length, shape[1]);
    shape[1] = static_cast<int64_t>(*length);
  }
  for (const int64_t size : x.has_no_items() && x.shape.rank() == 0 ? Dims{0} : x.shape)
    shape.push_back(size);
  problem.outputs = {{"y", Role::per_item, x.dtype, shape}};
  if (value == 0) problem.zero_bytes = static_cast<double>(problem.outputs[0].bytes() - x.bytes());
}

}  // namespace

Op to_padded() {
  return {
      .name = "to_padded",
      .summary = "one dense tensor, each item padded to the longest",
      .inputs = {{"x"}},
      .defaults = {{"value", 0.0}, {"length", std::monostate()}},
      .shape_rule = to_padded_rule,
      .item_flops = flops_per_element(0),
      .on_gpu = OnGpu::forward,
  };
}

}  // namespace jagbench::ops

#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"

namespace jagbench::ops {
namespace {

void from_padded_rule(Problem& problem) {
  const Dims shape = require_dense(problem, "x", 3).shape;
  const std::vector<int64_t>& rows = require_index_an_item(problem, "lengths", shape[0]);
  for (size_t item = 0; item < rows.size(); ++item) {
    if (rows[item] < 0 || rows[item] > shape[1])
      refuse("the length of item {} is {}, outside [0, {}]", item, rows[item], shape[1]);
  }
  problem.input("x").role = Role::per_item;
  problem.lengths = Lengths(rows);
  problem.outputs = {{"y", Role::ragged, problem.dtype(), {shape[2]}, problem.lengths}};
  problem.unread_bytes = problem.input("x").bytes() - problem.outputs[0].bytes();
}

}  // namespace

Op from_padded() {
  return {
      .name = "from_padded",
      .summary = "the real rows of a padded tensor, as a batch",
      .inputs = {{"x"}, {"lengths"}},
      .shape_rule = from_padded_rule,
      .item_flops = flops_per_element(0),
      .on_gpu = OnGpu::forward,
  };
}

}  // namespace jagbench::ops

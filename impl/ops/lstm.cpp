#include "impl/ops/shape_rules.h"

namespace jagbench::ops {
namespace {

void lstm_rule(Problem& problem) {
  const int64_t units = require_dense(problem, "w_hh", 2).shape[1];
  const int64_t gates = checked_product(4, units);
  const int64_t width = require_rows(problem, "x", require_dense(problem, "w_ih", 2).shape[1]);
  require_shape(problem, "w_hh", {gates, units});
  require_shape(problem, "w_ih", {gates, width});
  require_shape(problem, "bias", {gates});
  problem.outputs = {ragged_output("y", problem.input("x"), {units})};
  for (const char* state : {"h", "c"})
    problem.outputs.push_back({state, Role::per_item, problem.dtype(), {problem.batch(), units}});
}

}  // namespace

Op lstm() {
  return {
      .name = "lstm",
      .summary = "one LSTM layer along each item, and its last state",
      .inputs = {{"x"}, {"w_ih"}, {"w_hh"}, {.name = "bias", .optional = true}},
      .shape_rule = lstm_rule,
      .item_flops =
          [](const Problem& problem, Extent extent) {
            return product_of(2, extent.rows,
                              problem.input("w_ih").elements() + problem.input("w_hh").elements());
          },
      .on_gpu = OnGpu::forward,
      .has_weights = true,
  };
}

}  // namespace jagbench::ops

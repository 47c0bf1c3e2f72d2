#include "suites/reference/staged.h"

namespace jagbench::references {
namespace {

std::vector<Expected> oracle(const OracleCall& call) {
  const Staged x = exact_stage(array_of(call["x"]));
  Expected y = with_margin(gated_mlp(x, call), call);
  // A NaN reaches every hidden unit of its row, if there are any.
  for (int64_t row = 0; call.tensor("gate_weight").shape()[0] > 0 && row < x.value.rows(); ++row) {
    if (x.value.row(row).hasNaN()) require_nan(y, row, 1);
  }
  return {y};
}

std::vector<InputPlan> inputs(int64_t experts, int64_t width, int64_t hidden) {
  return {{"x", true, {width}},
          initial_weight("gate_weight", {experts, hidden, width}),
          initial_weight("up_weight", {experts, hidden, width}),
          initial_weight("down_weight", {experts, width, hidden})};
}

Variant with_hidden(std::string name, int64_t hidden) {
  return without_real_sizes({std::move(name), [hidden](const Sizes& sizes) {
                               return inputs(sizes.lengths.size(), sizes.dim, hidden);
                             }});
}

}  // namespace

Reference expert_mlp() {
  return {.name = "expert_mlp",
          .independent = Independent::rows,
          .forward = oracle,
          .variants = {{"",
                        [](const Sizes& sizes) {
                          return inputs(sizes.lengths.size(), sizes.dim, ff_dim_of(sizes));
                        },
                        {},
                        {.axes = {ff_dim_axis()}}},
                       with_hidden("5 hidden units", 5),
                       with_hidden("531 hidden units", 531)},
          .read_in_place = {"gate_weight", "up_weight", "down_weight"}};
}

}  // namespace jagbench::references

#include "impl/core/error.h"
#include "impl/ops/families.h"
#include "impl/ops/shape_rules.h"

namespace jagbench::ops {
namespace {

void binary_rule(Problem& problem) {
  Operand& other = problem.input("other");
  const int rank = other.shape.rank();
  const int64_t width = require_rows(problem, "x", rank > 0 ? other.shape[rank - 1] : 0);
  const Operand& x = problem.input("x");
  if (other.is_ragged()) {
    require_rows(problem, "other", width);
    require_same_items(x, other);
  } else if (rank == 1) {
    require_shape(problem, "other", {width});
  } else if (rank == 3) {
    require_shape(problem, "other", {problem.batch(), 1, width});
    other.role = Role::per_item;
  } else {
    refuse("other must be ragged, (D) or (B, 1, D), got {}", shape_text(other));
  }
  problem.outputs = {ragged_output("y", x, x.shape)};
}

Op binary(Arithmetic arithmetic) {
  const bool add = arithmetic == Arithmetic::add;
  return {
      .name = add ? "add" : "mul",
      .summary = fmt::format("x {} a second batch, one row for all, or one row an item",
                             add ? "plus" : "times"),
      .inputs = {{"x"}, {"other"}},
      .shape_rule = binary_rule,
      .item_flops = flops_per_element(1),
      .on_gpu = OnGpu::both,
      .backward_flops = add ? 0.0 : 2.0,
      .backward_reads_inputs = !add,
      .elementwise = true,
      .row_mixing = RowMixing::none,
  };
}

}  // namespace

Op add() { return binary(Arithmetic::add); }
Op mul() { return binary(Arithmetic::mul); }

}  // namespace jagbench::ops

jagbench::Arithmetic jagbench::arithmetic_of(const Problem& problem) {
  return static_cast<Arithmetic>(choice_index("op", problem.op->name, {"add", "mul"}));
}

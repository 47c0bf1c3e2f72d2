#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"

namespace jagbench::ops {
namespace {

void cat_rule(Problem& problem) {
  const bool along_batch =
      choice_index("dim", problem.param<std::string>("dim"), {"batch", "ragged"}) == 0;
  const Operand& x = problem.input("x");
  Operand& other = problem.input("other");
  const int64_t width = require_rows(problem, "x", other.shape.rank() == 1 ? other.shape[0] : 0);
  if (require_rows(problem, "other", width) != width) {
    refuse("x has items {} but other has {}", shape_text(x), shape_text(other));
  }
  if (!along_batch) require_same_batch(x, other);
  // Either way an item of y is its rows in x and then its rows in other; along the batch it has
  // rows in only one of them.
  other.first_item = along_batch ? x.lengths.size() : 0;
  std::vector<int64_t> lengths;
  lengths.reserve(static_cast<size_t>(other.first_item + other.lengths.size()));
  for (int64_t item = 0; item < other.first_item + other.lengths.size(); ++item) {
    lengths.push_back(checked_sum(x.rows_of(item), other.rows_of(item)));
  }
  problem.lengths = Lengths(std::move(lengths));
  problem.outputs = {{"y", Role::ragged, x.dtype, {width}, problem.lengths}};
}

}  // namespace

Op cat() {
  return {
      .name = "cat",
      .summary = "two batches copied into one, along the batch or the ragged dim",
      .inputs = {{"x"}, {"other"}},
      .defaults = {{"dim", std::string("batch")}},
      .shape_rule = cat_rule,
      .item_flops = flops_per_element(0),
      .on_gpu = OnGpu::forward,
  };
}

}  // namespace jagbench::ops

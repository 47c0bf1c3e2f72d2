#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"

namespace jagbench::ops {
namespace {

void bmm_rule(Problem& problem) {
  const Dims other = require_dense(problem, "other", 3).shape;
  require_shape(problem, "other",
                {problem.batch(), require_rows(problem, "x", other[1]), other[2]});
  problem.input("other").role = Role::per_item;
  problem.outputs = {ragged_output("y", problem.input("x"), {other[2]})};
}

void bmm_tn_rule(Problem& problem) {
  const Dims y{problem.batch(), require_rows(problem, "x"), require_rows(problem, "other")};
  require_same_lengths(problem.input("x"), problem.input("other"));
  problem.outputs = {{"y", Role::per_item, problem.dtype(), y}};
}

void bmm_nt_rule(Problem& problem) {
  const Operand& other = problem.input("other");
  const int64_t depth = require_rows(problem, "x");
  const int64_t other_depth = require_rows(problem, "other", depth);
  pair_lengths(problem, other);
  if (other_depth != depth) {
    refuse("x has items {} but other has {}", shape_text(problem.input("x")), shape_text(other));
  }
  Operand y{
      .name = "y", .role = Role::ragged, .dtype = problem.dtype(), .shape = {}, .planar = true};
  std::vector<Dims> grids;
  grids.reserve(static_cast<size_t>(problem.batch()));
  for (int64_t item = 0; item < problem.batch(); ++item)
    grids.push_back({problem.lengths[item], other.lengths[item]});
  set_grids(y, std::move(grids));
  problem.outputs = {y};
}

/// Where `other` ends in the dim N.
double flops_with_n(const Problem& problem, Extent extent) {
  const Dims& other = problem.input("other").shape;
  return product_of(2, extent.rows, problem.input("x").shape[0], other[other.rank() - 1]);
}

}  // namespace

Op bmm() {
  return {
      .name = "bmm",
      .summary = "each item times a matrix of its own",
      .inputs = {{"x"}, {"other"}},
      .shape_rule = bmm_rule,
      .item_flops = flops_with_n,
      .on_gpu = OnGpu::both,
      .has_weights = true,
  };
}

Op bmm_tn() {
  return {
      .name = "bmm_tn",
      .summary = "each item's transpose times its item of a second batch",
      .inputs = {{"x"}, {"other"}},
      .shape_rule = bmm_tn_rule,
      .item_flops = flops_with_n,
      .on_gpu = OnGpu::forward,
  };
}

Op bmm_nt() {
  return {
      .name = "bmm_nt",
      .summary = "each item times the transpose of its item of a second batch",
      .inputs = {{"x"}, {"other"}},
      .shape_rule = bmm_nt_rule,
      .item_flops =
          [](const Problem& problem, Extent extent) {
            return product_of(2, extent.rows, extent.width, problem.input("x").shape[0]);
          },
      .on_gpu = OnGpu::forward,
  };
}

}  // namespace jagbench::ops

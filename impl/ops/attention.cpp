#include <cmath>

#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"

namespace jagbench::ops {
namespace {

const Operand& require_heads(Problem& problem, const char* name, const char* items) {
  const Operand& operand = require_ragged(problem, name);
  if (operand.has_no_items() && operand.shape.rank() == 0) problem.input(name).shape = {1, 0};
  if (operand.shape.rank() != 2 || operand.grids)
    refuse("{} must have items {}, got {}", name, items, shape_text(operand));
  return operand;
}

void attention_rule(Problem& problem) {
  const auto* scale = std::get_if<double>(&problem.params.at("scale"));
  if (scale != nullptr && !std::isfinite(*scale)) refuse("scale must be finite, got {}", *scale);
  const Operand& q = require_heads(problem, "q", "<L, heads, E>");
  const Operand& k = require_heads(problem, "k", "<M, groups, E>");
  pair_lengths(problem, k);
  require_same_items(k, require_heads(problem, "v", "<M, groups, E>"));
  if (k.shape[1] != q.shape[1])
    refuse("q has heads of {} but k has heads of {}", q.shape[1], k.shape[1]);
  if (k.shape[0] == 0 || q.shape[0] % k.shape[0] != 0)
    refuse("the {} heads of q do not divide into the {} groups of k", q.shape[0], k.shape[0]);
  problem.outputs = {ragged_output("y", q, q.shape)};
}

/// Two products for each key that a query sees. The softmax is left out, as is usual.
double attention_flops(const Problem& problem, Extent extent) {
  const int64_t seeing = std::min(extent.rows, extent.width);
  const double pairs = problem.param<bool>("causal")
                           ? product_of(seeing, extent.width) - product_of(0.5, seeing, seeing - 1)
                           : product_of(extent.rows, extent.width);
  return product_of(4, pairs, problem.input("q").shape.product());
}

}  // namespace

Op attention() {
  return {
      .name = "attention",
      .summary = "scaled dot-product attention within each item",
      .inputs = {{"q"}, {"k"}, {"v"}},
      .defaults = {{"causal", false}, {"scale", std::monostate()}},
      .shape_rule = attention_rule,
      .item_flops = attention_flops,
      .on_gpu = OnGpu::forward,
      // Four products for the gradients, and the scores again.
      .backward_flops = 2.5,
      .row_mixing = RowMixing::attention,
  };
}

}  // namespace jagbench::ops

#include "impl/core/error.h"
#include "impl/ops/families.h"
#include "impl/ops/shape_rules.h"

namespace jagbench::ops {
namespace {

Op reduction(std::string name, std::string summary, double flops, OnGpu on_gpu) {
  const bool is_max = name == "max";
  return {
      .name = std::move(name),
      .summary = std::move(summary),
      .inputs = {{"x"}},
      .shape_rule = one_row_an_item,
      .item_flops = flops_per_element(flops),
      .on_gpu = on_gpu,
      // The gradients of a sum and a mean are copies of one row.
      .backward_flops = is_max ? 4.0 : 0.0,
      .backward_reads_inputs = is_max,
  };
}

}  // namespace

Op sum() { return reduction("sum", "the sum of each item's rows", 1, OnGpu::both); }
Op mean() { return reduction("mean", "the mean of each item's rows", 1, OnGpu::both); }
Op max() { return reduction("max", "the maximum of each item's rows", 1, OnGpu::both); }
Op var() { return reduction("var", "the variance of each item's rows", 4, OnGpu::forward); }

Op sentence_embedding() {
  return reduction("sentence_embedding",
                   "the sum of each item's rows over the root of their number", 1, OnGpu::forward);
}

}  // namespace jagbench::ops

jagbench::Reduction jagbench::reduction_of(const Problem& problem) {
  return static_cast<Reduction>(
      choice_index("op", problem.op->name, {"sum", "mean", "max", "var", "sentence_embedding"}));
}

#include "impl/backends/buckets.h"
#include "impl/backends/strategies.h"

namespace jagbench::strategies {
namespace {

Grouping buckets_for(const Problem& problem, int64_t most) {
  const auto cost = [&](Extent extent) {
    const auto rows = static_cast<double>(extent.rows);
    // An image's padding is stored and never computed.
    if (problem.has_images()) return rows * static_cast<double>(extent.width);
    // An op that only moves data costs its rows.
    const double flops = problem.op->item_flops(problem, extent);
    return flops > 0 ? flops : rows;
  };
  if (!problem.extents.empty()) return buckets_in_two_dims(problem.extents, most, cost);
  return best_buckets(problem.lengths, most, [&](int64_t rows) { return cost({rows, rows}); });
}

}  // namespace

Backend bucketed() {
  return strategy_backend("bucketed", "items sorted by length and padded bucket by bucket",
                          [](const Problem& problem, const Context& context) {
                            return std::make_unique<PaddedLayout>(
                                problem, context, buckets_for(problem, context.buckets));
                          });
}

}  // namespace jagbench::strategies

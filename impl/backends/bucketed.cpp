#include "impl/backends/buckets.h"
#include "impl/backends/strategies.h"

namespace jagbench::strategies {

Backend bucketed() {
  return strategy_backend("bucketed", "items sorted by length and padded bucket by bucket",
                          [](const Problem& problem, const Context& context) {
                            const auto cost = [&](int64_t rows) {
                              // An op that only moves data costs its rows.
                              const double flops = problem.op->item_flops(problem, rows);
                              return flops > 0 ? flops : static_cast<double>(rows);
                            };
                            return std::make_unique<PaddedLayout>(
                                context, best_buckets(problem.lengths, context.buckets, cost));
                          });
}

}  // namespace jagbench::strategies

#include "impl/backends/padded_layout.h"
#include "impl/backends/strategies.h"

namespace jagbench::strategies {

Backend padded() {
  return strategy_backend(
      "padded", "one dense tensor padded to the longest item, and a mask",
      [](const Problem& problem, const Context& context) {
        return std::make_unique<PaddedLayout>(problem, context, Grouping{{}, {problem.batch()}});
      });
}

}  // namespace jagbench::strategies

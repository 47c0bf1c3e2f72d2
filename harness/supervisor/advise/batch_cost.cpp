#include "harness/supervisor/advise/batch_cost.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace jagbench::advise {

CostEstimate mean_of(const std::vector<CostEstimate>& costs) {
  const auto count = static_cast<double>(costs.size());
  CostEstimate mean;
  for (const CostEstimate& cost : costs) {
    mean.useful += cost.useful / count;
    mean.padded += cost.padded / count;
    mean.rows += cost.rows / count;
  }
  return mean;
}

std::vector<size_t> representatives(const std::vector<CostEstimate>& batches, size_t count) {
  count = std::min(count, batches.size());
  std::vector<size_t> order(batches.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t batch) { return batches[batch].padded; });

  std::vector<size_t> chosen;
  for (size_t turn = 0; turn < count; ++turn) {
    const size_t group = turn % 2 == 0 ? (count + turn) / 2 : count / 2 - (turn + 1) / 2;
    const std::vector<size_t> members(order.begin() + group * order.size() / count,
                                      order.begin() + (group + 1) * order.size() / count);
    std::vector<CostEstimate> costs;
    costs.reserve(members.size());
    for (const size_t batch : members) costs.push_back(batches[batch]);
    const CostEstimate mean = mean_of(costs);
    chosen.push_back(std::ranges::min(members, {}, [&](size_t batch) {
      return std::hypot(std::log(batches[batch].useful / mean.useful),
                        std::log(batches[batch].padded / mean.padded));
    }));
  }
  return chosen;
}

}  // namespace jagbench::advise

#include "harness/advise/effort.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace jagbench::advise {

Effort mean_of(const std::vector<Effort>& efforts) {
  const auto count = static_cast<double>(efforts.size());
  Effort mean;
  for (const Effort& effort : efforts) {
    mean.useful += effort.useful / count;
    mean.padded += effort.padded / count;
    mean.rows += effort.rows / count;
  }
  return mean;
}

std::vector<size_t> representatives(const std::vector<Effort>& batches, size_t count) {
  count = std::min(count, batches.size());
  std::vector<size_t> order(batches.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t batch) { return batches[batch].padded; });

  std::vector<size_t> chosen;
  for (size_t turn = 0; turn < count; ++turn) {
    const size_t group = turn % 2 == 0 ? (count + turn) / 2 : count / 2 - (turn + 1) / 2;
    const std::vector<size_t> members(order.begin() + group * order.size() / count,
                                      order.begin() + (group + 1) * order.size() / count);
    std::vector<Effort> efforts;
    efforts.reserve(members.size());
    for (const size_t batch : members) efforts.push_back(batches[batch]);
    const Effort mean = mean_of(efforts);
    chosen.push_back(std::ranges::min(members, {}, [&](size_t batch) {
      return std::hypot(std::log(batches[batch].useful / mean.useful),
                        std::log(batches[batch].padded / mean.padded));
    }));
  }
  return chosen;
}

}  // namespace jagbench::advise

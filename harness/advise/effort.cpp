#include "harness/advise/effort.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace jagbench::advise {

Effort effort_of(const Problem& problem) {
  // A few cores' rates, or a card's. They set only how arithmetic weighs against traffic.
  const bool on_card = is_card(problem.device);
  const double flops_a_second = on_card ? 5e13 : 1e11;
  const double bytes_a_second = on_card ? 1e12 : 2e10;
  const double seconds_an_item = on_card ? 1e-9 : 5e-8;

  const Work work = work_of(problem);
  const double items = static_cast<double>(problem.batch()) * seconds_an_item;
  const double traffic = static_cast<double>(work.bytes) / bytes_a_second;
  const double useful = items + traffic + work.flops / flops_a_second;
  const double padded = items + traffic / problem.fill() + work.padded_flops / flops_a_second;
  // No strategy computes an image's padding.
  return {useful, problem.has_images() ? useful : std::max(useful, padded),
          static_cast<double>(problem.lengths.total())};
}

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

#include "harness/supervisor/analysis/ranking.h"

#include <map>

namespace jagbench {

Estimate time_ratio(const Result& reference, const Result& other) {
  const auto own_share = [](const Result& cell) {
    return std::max(1 - cell.measured.preempted_share.value_or(0), 0.0);
  };
  Estimate ratio = estimate_ratio(other.measured.time_ns / reference.measured.time_ns,
                                  reference.measured.samples_ns, other.measured.samples_ns);
  // Other programs can hold up one backend in every round, which pairing the rounds does not
  // cancel.
  ratio.low *= own_share(other);
  ratio.high /= own_share(reference);
  return ratio;
}

const Result* RankedProblem::find(const std::string& backend) const {
  const auto found = std::ranges::find_if(
      cells, [&](const Result* cell) { return cell->axes.backend == backend; });
  return found != cells.end() ? *found : nullptr;
}

Rank RankedProblem::rank(const Result& cell) const {
  return &cell == fastest() ? Rank::tied : rank_of(time_ratio(*fastest(), cell));
}

bool RankedProblem::is_undecided() const {
  return std::ranges::any_of(by_time,
                             [&](const Result* cell) { return rank(*cell) == Rank::undecided; });
}

std::vector<RankedProblem> ranked_problems(const std::vector<StoredResult>& results) {
  std::vector<RankedProblem> problems;
  std::map<std::pair<std::string, std::string>, size_t> positions;
  for (const StoredResult& result : results) {
    const auto [position, is_new] =
        positions.try_emplace({result.problem, result.machine}, problems.size());
    if (is_new) problems.emplace_back();
    problems[position->second].cells.push_back(&result);
    if (result.is_ok()) problems[position->second].by_time.push_back(&result);
  }
  for (RankedProblem& problem : problems)
    std::ranges::stable_sort(problem.by_time, {},
                             [](const Result* cell) { return cell->measured.time_ns; });
  return problems;
}

}  // namespace jagbench

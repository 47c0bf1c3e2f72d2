#include "harness/supervisor/advise/memory_estimator.h"

#include <algorithm>
#include <cmath>

namespace jagbench::advise {

int64_t largest_that_fits(const BytesOf& bytes_of, double limit, int64_t start, int64_t most) {
  // Interpolation can creep along a curve. Halving cannot.
  constexpr int kMostInterpolations = 8;
  int64_t fits = 0;
  int64_t too_many = most + 1;
  double last_items = 0;
  double last_bytes = 0;
  int64_t items = std::clamp<int64_t>(start, 1, most);
  for (int tries = 1;; ++tries) {
    const double bytes = bytes_of(items).value_or(HUGE_VAL);
    (bytes <= limit ? fits : too_many) = items;
    const int64_t step = std::max<int64_t>(fits / 1000, 1);
    if (fits == most || (too_many <= most && too_many - fits <= step)) return fits;

    const auto here = static_cast<double>(items);
    const double slope = (bytes - last_bytes) / (here - last_items);
    double guess = here + (limit - bytes) / slope;
    if (tries > kMostInterpolations || !std::isfinite(guess) || slope <= 0)
      guess = std::ceil(static_cast<double>(fits + too_many) / 2);
    last_items = here;
    last_bytes = bytes;
    const auto lowest = static_cast<double>(std::min(fits + step, too_many - 1));
    items = static_cast<int64_t>(std::clamp(guess, lowest, static_cast<double>(too_many - 1)));
  }
}

void MemoryEstimator::observe(size_t candidate, const BatchWork& work, const Cell& cell) {
  if (cell.is_out()) {
    too_large_[candidate].push_back(work);
  } else if (cell.measured.peak_bytes > 0 && !runner_.subject().candidates[candidate].is_strategy) {
    const auto peak = static_cast<double>(cell.measured.peak_bytes);
    model_.observe(candidate, work, peak);
    peaks_[candidate].emplace_back(work, peak);
  }
}

std::optional<double> MemoryEstimator::bytes_of(size_t candidate, const PlanBatch& batch) {
  const Candidate& backend = runner_.subject().candidates[candidate];
  const BatchWork& work = batch.work;
  if (!backend.is_strategy) {
    double bytes = model_.predict(candidate, work).value;
    double least = 0;
    for (const auto& [other, peak] : peaks_[candidate]) {
      if (other.covers(work)) bytes = std::min(bytes, peak);
      if (work.covers(other)) least = std::max(least, peak);
    }
    return std::max(bytes, least);
  }
  const auto [entry, is_new] = dry_runs_.try_emplace(
      {static_cast<double>(candidate), work.items, work.real_rows, work.rows, work.pairs});
  if (is_new) entry->second = runner_.dry_run(batch.sizes, backend.name);
  return entry->second;
}

std::optional<double> MemoryEstimator::worst_bytes_of(const BatchingPlan& plan) {
  double most = 0;
  for (const PlanBatch& batch : plan.worst) {
    const std::optional<double> bytes = bytes_of(plan.candidate, batch);
    if (!bytes) return std::nullopt;
    most = std::max(most, *bytes);
  }
  return most;
}

bool MemoryEstimator::has_failed(size_t candidate, const BatchWork& work) const {
  return std::ranges::any_of(too_large_[candidate],
                             [&](const BatchWork& failed) { return work.covers(failed); });
}

bool MemoryEstimator::fits(const BatchingPlan& plan) {
  if (worst_bytes_of(plan).value_or(HUGE_VAL) > static_cast<double>(runner_.subject().memory_limit))
    return false;
  // A strategy's batch may be passed over only because the harness has no room beside it.
  return runner_.subject().candidates[plan.candidate].is_strategy ||
         std::ranges::none_of(plan.worst, [&](const PlanBatch& batch) {
           return has_failed(plan.candidate, batch.work);
         });
}

bool MemoryEstimator::may_fit(size_t candidate, const BatchWork& work) const {
  // A strategy's own dry run stops it before it allocates anything.
  return !has_failed(candidate, work) && (runner_.subject().candidates[candidate].is_strategy ||
                                          model_.predict(candidate, work).value <=
                                              static_cast<double>(runner_.subject().memory_limit));
}

int64_t MemoryEstimator::capacity(size_t candidate,
                                  const std::function<BatchSizes(int64_t items)>& batch_of,
                                  int64_t start, int64_t most) {
  const auto bytes_for = [&](int64_t items) {
    const BatchSizes batch = batch_of(items);
    return bytes_of(candidate, {batch, runner_.subject().work_of(batch, candidate)});
  };
  return largest_that_fits(bytes_for, static_cast<double>(runner_.subject().memory_limit), start,
                           most);
}

}  // namespace jagbench::advise

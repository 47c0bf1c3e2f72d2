#include "harness/supervisor/advise/survey.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace jagbench::advise {

Survey::Survey(BatchRunner& runner, const Dataset& dataset, const Question& question)
    : runner_(runner),
      dataset_(dataset),
      question_(question),
      plans_(plans_for(question, subject(), dataset)),
      times_(model_of(subject().nanoseconds)),
      memory_(runner, model_of(subject().bytes)),
      records_(subject().candidates.size()) {}

CostModel Survey::model_of(const UnitCosts& nominal) const {
  const auto work_at = [&](double share) {
    return work_in(dataset_.item_at(share), BatchLayout::packed, nominal, 1);
  };
  BatchWork largest = work_at(1);
  const double longest = largest.length();
  const double mean =
      static_cast<double>(dataset_.all().total()) / static_cast<double>(dataset_.size());
  largest.rows = std::max(
      largest.rows, mean * static_cast<double>(std::min(subject().most_items, dataset_.size())));
  largest.pairs = largest.rows * longest;
  return {nominal, subject().candidates, work_at(0), largest};
}

void Survey::check(const BatchSizes& batch, bool is_shortened) {
  const std::vector<Cell> cells = runner_.check(batch, is_shortened);
  for (size_t candidate = 0; candidate < cells.size(); ++candidate) {
    const Cell& cell = cells[candidate];
    if (cell.is_out()) {
      records_[candidate].failure = cell;
    } else if (!is_shortened && !cell.samples.nanoseconds.empty()) {
      learn(candidate, subject().work_of(batch, candidate), cell);
    }
  }
}

std::optional<double> Survey::time(size_t candidate, const PlanBatch& batch) {
  CandidateRecord& record = records_[candidate];
  const Cell cell = runner_.time(batch.sizes, subject().candidates[candidate].name);
  if (cell.is_out()) {
    record.tried.push_back(batch.work);
    memory_.observe(candidate, batch.work, cell);
    if (is_fault(cell.status.value()) || !record.first) record.failure = cell;
    return std::nullopt;
  }
  const double call_ns = median_of(cell.samples.nanoseconds);
  if (record.first && tries_of(candidate, batch.work) == 0)
    errors_.push_back(std::abs(times_.predict(candidate, batch.work).value / call_ns - 1));
  learn(candidate, batch.work, cell);
  return call_ns;
}

std::vector<PlanBatch> Survey::unconfirmed(const BatchingPlan& plan) const {
  std::vector<PlanBatch> batches;
  if (subject().candidates[plan.candidate].is_strategy) return batches;
  std::vector<BatchWork> covered = records_[plan.candidate].confirmed;
  for (const PlanBatch& batch : plan.worst) {
    if (std::ranges::any_of(covered,
                            [&](const BatchWork& work) { return work.covers(batch.work); }))
      continue;
    std::erase_if(batches, [&](const PlanBatch& other) { return batch.work.covers(other.work); });
    batches.push_back(batch);
    covered.push_back(batch.work);
  }
  return batches;
}

void Survey::confirm(size_t candidate, const PlanBatch& batch) {
  // Its time is not learnt, or a plan that ties might take the lead and need confirming in turn.
  const Cell cell = runner_.confirm(batch.sizes, subject().candidates[candidate].name);
  memory_.observe(candidate, batch.work, cell);
  if (is_fault(cell.status.value())) records_[candidate].failure = cell;
  if (!cell.is_out()) records_[candidate].confirmed.push_back(batch.work);
}

void Survey::learn(size_t candidate, const BatchWork& work, const Cell& cell) {
  std::vector<double> samples = cell.samples.nanoseconds;
  std::ranges::sort(samples);
  times_.observe(candidate, work, median_of(samples));
  memory_.observe(candidate, work, cell);
  if (samples.size() > 2) spreads_.push_back(samples[samples.size() * 3 / 4] / samples.front());
  ++timed_batches_;

  CandidateRecord& record = records_[candidate];
  if (!record.first) record.first = cell;
  record.tried.push_back(work);
  record.items = std::max(record.items, work.items);
  record.rows = std::max(record.rows, work.rows);
  record.longest = std::max(record.longest, work.longest);
}

int64_t Survey::tries_of(size_t candidate, const BatchWork& work) const {
  return std::ranges::count(records_[candidate].tried, work);
}

std::vector<Cell> Survey::rejected() const {
  std::vector<Cell> cells;
  for (const CandidateRecord& record : records_) {
    if (record.failure) cells.push_back(*record.failure);
  }
  return cells;
}

std::vector<PlanForecast> Survey::forecasts(const CostModel& model) {
  std::vector<PlanForecast> all;
  for (const BatchingPlan& plan : plans_) {
    if (is_rejected(plan.candidate) || !first_cell(plan.candidate)) continue;
    const std::optional<double> bytes = memory_.worst_bytes_of(plan);
    if (!bytes) continue;
    CostModel::Prediction epoch{plan.candidate};
    for (const PlanBatch& batch : plan.batches)
      epoch.add(model.predict(plan.candidate, batch.work), batch.weight);
    all.push_back({&plan, epoch, *bytes, memory_.fits(plan)});
  }
  std::ranges::stable_sort(
      all, {}, [](const PlanForecast& each) { return std::pair(!each.fits, each.epoch.value); });
  return all;
}

Estimate Survey::estimate(const CostModel::Prediction& prediction,
                          const CostModel::Prediction* over) const {
  // The model takes its errors to be independent. These are for those that are not: a shared
  // machine's speed drifts, and a few batches stand for each epoch.
  constexpr double kDrift = 0.04;
  constexpr double kMisfit = 0.015;
  if (over == &prediction) return {1, 1, 1};
  const double value = prediction.value / (over != nullptr ? over->value : 1);
  const double factor = std::exp(2 * std::hypot(times_.contrast(prediction, over).deviation,
                                                over != nullptr ? kMisfit : kDrift));
  return {value, value / factor, value * factor};
}

bool Survey::is_extrapolated(const PlanForecast& forecast) const {
  const BatchingPlan& plan = *forecast.plan;
  const CandidateRecord& timed = records_[plan.candidate];
  double beyond_ns = 0;
  for (const PlanBatch& batch : plan.batches) {
    const bool is_longer = subject().nanoseconds.pair > 0 && batch.work.longest > 2 * timed.longest;
    if (is_longer || batch.work.rows > 4 * timed.rows)
      beyond_ns += batch.weight * times_.predict(plan.candidate, batch.work).value;
  }
  return beyond_ns > forecast.epoch.value / 4;
}

int64_t Survey::most_items_sized() const {
  // A dry run of more takes a good part of a second.
  constexpr int64_t kManyItemsToSize = 65'536;
  return std::max(question_.batch,
                  std::min(dataset_.is_whole() ? dataset_.size() : INT64_MAX, kManyItemsToSize));
}

Survey::Capacity Survey::capacity_of(size_t candidate) {
  const auto largest = [&](BatchSizes (Dataset::*batch_of)(int64_t) const) {
    return memory_.capacity(candidate, std::bind_front(batch_of, &dataset_), question_.batch,
                            most_items_sized());
  };
  return {largest(&Dataset::typical), largest(&Dataset::worst)};
}

int64_t Survey::most_items_timed() const {
  return std::llround(std::ranges::max(records_, {}, &CandidateRecord::items).items);
}

std::optional<double> Survey::prediction_error() const {
  if (errors_.empty()) return std::nullopt;
  return median_of({errors_.begin() + std::ssize(errors_) / 2, errors_.end()});
}

}  // namespace jagbench::advise

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "harness/model/cell.h"
#include "harness/model/statistics.h"
#include "harness/supervisor/advise/batch_runner.h"
#include "harness/supervisor/advise/cost_model.h"
#include "harness/supervisor/advise/dataset.h"
#include "harness/supervisor/advise/memory_estimator.h"
#include "harness/supervisor/advise/plans.h"

namespace jagbench::advise {

/// How a plan does, by what has been measured so far.
struct PlanForecast {
  const BatchingPlan* plan;
  CostModel::Prediction epoch;
  double worst_bytes;
  bool fits;

  bool can_be_advised() const { return fits && plan->is_offered; }
};

/// What `advise` has measured, and the models that are fitted to it.
class Survey {
 public:
  /// The arguments must outlive it.
  Survey(BatchRunner& runner, const Dataset& dataset, const Question& question);

  const Subject& subject() const { return runner_.subject(); }
  const Dataset& dataset() const { return dataset_; }
  const Question& question() const { return question_; }
  const CostModel& times() const { return times_; }
  MemoryEstimator& memory() { return memory_; }

  /// Rejects the candidates that fail. It learns no time from a batch that `is_shortened`.
  void check(const BatchSizes& batch, bool is_shortened);
  /// Gives the time of a call, unless the candidate could not run the batch.
  std::optional<double> time(size_t candidate, const PlanBatch& batch);

  /// Those of a plan's largest batches on which its backend has yet to be checked, and its peak
  /// read.
  /// A strategy has none, since the conformance tests and its dry runs cover it.
  std::vector<PlanBatch> unconfirmed(const BatchingPlan& plan) const;
  void confirm(size_t candidate, const PlanBatch& batch);
  /// It is no longer offered.
  void withdraw(const BatchingPlan& plan) {
    plans_[static_cast<size_t>(&plan - plans_.data())].is_offered = false;
  }

  bool is_rejected(size_t candidate) const { return records_[candidate].failure.has_value(); }
  /// Each with the cell that put it out.
  std::vector<Cell> rejected() const;
  /// The first batch that it was timed on, which is the same for all candidates.
  const std::optional<Cell>& first_cell(size_t candidate) const {
    return records_[candidate].first;
  }

  /// Of the plans whose backend has been timed and not rejected. Those that fit come first, and the
  /// fastest first among them. `model` is `times()`, or one that has been told more.
  std::vector<PlanForecast> forecasts(const CostModel& model);
  /// The time of `prediction`, or its ratio to `over`, with a 95% interval.
  Estimate estimate(const CostModel::Prediction& prediction,
                    const CostModel::Prediction* over = nullptr) const;
  /// Whether much of its time is in batches well beyond any that its backend was timed on.
  bool is_extrapolated(const PlanForecast& forecast) const;

  struct Capacity {
    int64_t typical;
    int64_t worst;
  };
  /// The most items that fit in memory, up to `most_items_sized`.
  Capacity capacity_of(size_t candidate);
  int64_t most_items_sized() const;

  int64_t timed_batches() const { return timed_batches_; }
  int64_t most_items_timed() const;
  /// The median error of the predictions that were made of a batch before it was first timed. It is
  /// of the later half of them, since the model begins with only nominal rates.
  std::optional<double> prediction_error() const;
  /// The median, over the cells with several samples, of the upper quartile over the fastest.
  double spread() const { return spreads_.empty() ? 1 : median_of(spreads_); }

  /// How often the candidate has been given that work.
  int64_t tries_of(size_t candidate, const BatchWork& work) const;

 private:
  struct CandidateRecord {
    std::optional<Cell> failure;
    std::optional<Cell> first;
    std::vector<BatchWork> tried;
    std::vector<BatchWork> confirmed;
    /// The most of each that has been timed.
    double items = 0;
    double rows = 0;
    double longest = 0;
  };

  void learn(size_t candidate, const BatchWork& work, const Cell& cell);
  CostModel model_of(const UnitCosts& nominal) const;

  BatchRunner& runner_;
  const Dataset& dataset_;
  const Question& question_;
  std::vector<BatchingPlan> plans_;
  CostModel times_;
  MemoryEstimator memory_;
  std::vector<CandidateRecord> records_;
  int64_t timed_batches_ = 0;
  std::vector<double> errors_;
  std::vector<double> spreads_;
};

}  // namespace jagbench::advise

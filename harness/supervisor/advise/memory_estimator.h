#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include <array>
#include "harness/supervisor/advise/batch_runner.h"
#include "harness/supervisor/advise/cost_model.h"
#include "harness/supervisor/advise/dataset.h"
#include "harness/supervisor/advise/plans.h"

namespace jagbench::advise {

/// The bytes that a batch of so many items needs, or empty if that cannot be told.
using BytesOf = std::function<std::optional<double>(int64_t items)>;

/// The most items, from 0 to `most`, that need at most `limit`; or up to 0.1% fewer. It asks first
/// about `start`, and a few times more if the bytes grow about evenly.
int64_t largest_that_fits(const BytesOf& bytes_of, double limit, int64_t start, int64_t most);

/// Says what a batch needs: for a strategy by a dry run, and otherwise from the peaks that were
/// measured.
class MemoryEstimator {
 public:
  MemoryEstimator(BatchRunner& runner, CostModel model)
      : runner_(runner),
        model_(std::move(model)),
        too_large_(runner.subject().candidates.size()),
        peaks_(too_large_.size()) {}

  void observe(size_t candidate, const BatchWork& work, const Cell& cell);

  /// Empty if the candidate cannot take the batch. An estimate stays between the peaks that smaller
  /// and larger batches have had.
  std::optional<double> bytes_of(size_t candidate, const PlanBatch& batch);
  std::optional<double> worst_bytes_of(const BatchingPlan& plan);
  /// Whether its worst batch does, and nothing as small has failed.
  bool fits(const BatchingPlan& plan);
  /// Whether the batch is likely enough to fit for it to be tried. It makes no dry run.
  bool may_fit(size_t candidate, const BatchWork& work) const;

  /// The most items, up to `most`, in a batch that fits.
  int64_t capacity(size_t candidate, const std::function<BatchSizes(int64_t items)>& batch_of,
                   int64_t start, int64_t most);

 private:
  bool has_failed(size_t candidate, const BatchWork& work) const;

  BatchRunner& runner_;
  CostModel model_;
  /// By candidate, the batches that it could not run.
  std::vector<std::vector<BatchWork>> too_large_;
  /// And those whose peak was read.
  std::vector<std::vector<std::pair<BatchWork, double>>> peaks_;
  /// Batches of equal work need equal memory, and a dry run of a large one takes milliseconds.
  std::map<std::array<double, 5>, std::optional<int64_t>> dry_runs_;
};

}  // namespace jagbench::advise

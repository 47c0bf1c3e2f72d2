#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/cell.h"
#include "harness/supervisor/advise/dataset.h"

// What `advise` has measured.
namespace jagbench::advise {

/// One batch, on every backend that was still in the running.
struct BatchSample {
  /// Of the batch, and of what was timed in its place.
  CostEstimate whole;
  CostEstimate timed;
  bool downsized = false;
  double fill = 1;
  std::vector<Cell> cells{};
  /// By backend, for the whole batch.
  std::map<std::string, double> whole_bytes{};

  /// Null unless it was measured.
  const Cell* measured(const std::string& backend) const {
    for (const Cell& cell : cells) {
      if (cell.backend == backend && cell.status == Status::ok) return &cell;
    }
    return nullptr;
  }
};

inline double mean_fill(const std::vector<BatchSample>& batch_samples) {
  double sum = 0;
  for (const BatchSample& batch_sample : batch_samples) sum += batch_sample.fill;
  return sum / std::ssize(batch_samples);
}

/// Batches that stand for an epoch in one order.
struct Epoch {
  /// Of all its batches.
  CostEstimate mean;
  std::vector<BatchSample> batch_samples{};
};

/// The most items that fit in memory.
struct Capacity {
  int64_t typical = 0;
  int64_t worst = 0;
};

struct Candidate {
  std::string backend;
  BatchLayout layout;
  /// How much of a padded batch's padding it holds, and so computes.
  double padded_share = 0;
  Capacity capacity{};
};

struct Survey {
  /// Those that were measured on every random batch, and wrong on none.
  std::vector<Candidate> candidates;
  /// The others, each with the cell that put it out.
  std::vector<Cell> rejected{};
  int64_t items = 0;
  double batches_an_epoch = 1;
  int64_t memory_limit = 0;
  /// The search for capacities went no higher.
  int64_t most_items_sized = 0;
  /// Of the random batches.
  Subsample subsample{0};
  bool downsized_for_memory = false;

  Epoch random{};
  /// Without batch samples if there was no time, or if sorting would change nothing.
  Epoch sorted{};
  /// On the first random batch.
  std::optional<BatchSample> end_to_end{};
  /// The same rows at other fills.
  std::vector<BatchSample> other_fills{};
  bool out_of_time = false;
};

}  // namespace jagbench::advise

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/supervisor/advise/batch_runner.h"
#include "harness/supervisor/advise/batch_work.h"
#include "harness/supervisor/advise/dataset.h"
#include "impl/sampling/samplers.h"

namespace jagbench::advise {

/// What the user asks.
struct Question {
  Order order = Order::any;
  int64_t ranks = 1;
  uint64_t seed = 0;
  /// The items in a batch, and the backend, that gains are over.
  int64_t batch = 1;
  std::string baseline{};
  /// What to choose among. Each is empty for all that make sense.
  std::vector<Sampler> samplers{};
  std::vector<int64_t> counts{};
  std::vector<int64_t> budgets{};

  /// The batches that a user has without advice.
  Sampling usual() const {
    return {order == Order::given ? Sampler::sequential : Sampler::random, batch, order, ranks,
            seed};
  }
  Sampling sorted() const { return {Sampler::sorted, batch, Order::any, ranks, seed}; }
};

/// A batch of whole items, as one backend would hold it.
struct PlanBatch {
  BatchSizes sizes;
  BatchWork work;
  /// The steps of an epoch that it stands for.
  double weight = 1;
};

/// A sampler, its size and a backend.
struct BatchingPlan {
  Sampling sampling;
  size_t candidate = 0;
  /// False for one that is only there to compare with.
  bool is_offered = true;
  double steps = 0;
  /// Together, these cost what an epoch does. Each is the slowest rank's batch in its step.
  std::vector<PlanBatch> batches{};
  /// No batch of any epoch needs more memory than all of these.
  std::vector<PlanBatch> worst{};

  /// Real rows over those that are computed.
  double fill() const;
};

/// Every plan that the question allows, and those of its `usual` and `sorted` batches.
std::vector<BatchingPlan> plans_for(const Question& question, const Subject& subject,
                                    const Dataset& dataset);

}  // namespace jagbench::advise

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <map>
#include "harness/model/result.h"
#include "harness/model/statistics.h"
#include "harness/model/text/enums.h"
#include "harness/supervisor/advise/search.h"
#include "harness/supervisor/advise/survey.h"

namespace jagbench::advise {

/// What `advise` answers. Its members are the keys of its JSON, which docs/advise.md describes.
struct Advice {
  struct Plan {
    Sampler sampler{};
    /// One of these two is set.
    std::optional<int64_t> batch;
    std::optional<int64_t> tokens;
    std::string backend;
    double epoch_ns = 0;
    double low_ns = 0;
    double high_ns = 0;
    int64_t worst_peak_bytes = 0;
    bool fits = false;
    int64_t steps = 0;
    double fill = 1;
    bool extrapolated = false;
    /// Against the advised plan.
    Rank rank = Rank::slower;

    bool operator==(const Plan& other) const = default;
  };
  struct Fit {
    std::optional<double> error;
    int64_t batches;
  };
  /// One backend, on the user's own batches.
  struct Option {
    std::string backend;
    double time_ns;
    int64_t peak_bytes;
    double measured_time_ns;
    int64_t measured_peak_bytes;
    bool fits;
    int64_t largest_batch;
    int64_t largest_worst_batch;
  };
  struct Gain {
    double speedup;
    double low;
    double high;
    double memory_ratio;
  };
  struct Packing {
    std::string backend;
    std::string against;
    std::optional<int64_t> pays_after_ops{};
    bool undecided = false;
  };
  struct EpochTime {
    std::string backend;
    double random_ns;
    double sorted_ns;
  };
  /// Where the best backend changes on the way to another fill, if it does.
  struct Flip {
    double tried_fill;
    std::optional<double> fill{};
    std::optional<std::string> backend{};
    bool wins = false;
    bool undecided = false;
  };
  struct Rejection {
    std::string backend;
    Status status;
    std::string reason;
  };
  struct Buckets {
    /// The longest of each side, in each bucket.
    std::vector<std::vector<int64_t>> boundaries;
    double work_fill = 1;
  };
  /// What was timed.
  struct Circumstances {
    /// One of these two is set.
    std::optional<std::string> op;
    std::optional<std::string> model;
    std::string sizes;
    std::string unit;
    Device device{};
    DType dtype{};
    Pass pass{};
    std::optional<int64_t> dim;
    /// The op's own sizes, such as its heads, or those that a plug-in's op has as axes.
    NamedSizes shape;
    /// False if `shape` has all of the op's sizes. The dim is then only what they make of a row.
    bool follows_dim = true;
    int threads = 1;
    Names kernels;
    std::map<std::string, std::string> versions;
    int64_t items = 0;
    int64_t batch = 0;
    int64_t batches = 0;
    double fill = 1;
    int64_t timed_batch = 0;
    /// "memory" or "time".
    std::optional<std::string> cut_for;
    bool out_of_time = false;
    double budget = 0;
    double seconds = 0;
  };

  /// Empty if none fits.
  std::optional<Plan> plan;
  bool decided = true;
  bool confirmed = true;
  std::optional<double> needed_seconds;
  /// The items that are longer than the plan's budget.
  int64_t oversize_items = 0;
  std::optional<Plan> baseline_plan;
  Fit cost_model{};
  Order order{};
  int64_t ranks = 1;

  // These are about the user's own batches.
  std::string backend;
  Names ties;
  Names undecided;
  std::string baseline;
  std::optional<Gain> over_baseline;
  bool extrapolated = false;
  /// The fastest first.
  std::vector<Option> candidates;
  std::optional<Packing> packing;
  std::vector<EpochTime> epoch;
  std::vector<Flip> flips;
  std::optional<Buckets> buckets;

  double noise = 1;
  std::vector<Rejection> rejected;
  int64_t max_memory = 0;
  int64_t most_items_sized = 0;
  Circumstances measured;
  /// The best first.
  std::vector<Plan> plans;
};

/// All that follows from a survey. The caller adds what only an op or a model has. Refuses if no
/// backend can take the user's own batches.
Advice advice_from(Survey& survey, const SearchOutcome& outcome);

/// The part of that which is about those batches. `forecasts` are the survey's.
void compare_backends(Survey& survey, const std::vector<PlanForecast>& forecasts, Advice& advice);

/// How `other` compares with `best`, by a sweep's rule.
inline Rank rank_against(const Survey& survey, const CostModel::Prediction& best,
                         const CostModel::Prediction& other) {
  return rank_of(survey.estimate(other, &best));
}

}  // namespace jagbench::advise

#pragma once

#include <functional>
#include <string>

#include <chrono>
#include <optional>
#include <vector>
#include "harness/model/cell.h"
#include "harness/supervisor/advise/batch_runner.h"
#include "harness/supervisor/advise/dataset.h"
#include "harness/supervisor/advise/survey.h"

namespace jagbench::advise {

/// The time that is left of a budget, and how long a batch sample of some cost will take.
class TimeBudget {
 public:
  explicit TimeBudget(double budget_seconds) : budget_(budget_seconds) {}

  double budget() const { return budget_; }
  double spent() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  double left() const { return budget_ - spent(); }

  /// What any batch sample takes, however small.
  double overhead() const { return overhead_.value_or(0); }
  /// Beyond that. `load` is the sum of the backends' costs.
  double seconds_for(double load) const { return load * seconds_ / load_; }
  void learn(double load, double seconds, const std::vector<Cell>& cells);
  /// The next batch sample replaces what was learnt, and does not add to it.
  void distrust() { trusted_ = false; }

 private:
  double budget_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  /// Until there has been a batch sample: its calls, at the nominal rates.
  double load_ = 1;
  double seconds_ = 20;
  bool trusted_ = false;
  std::optional<double> overhead_;
};

/// Told what is about to be measured.
using SurveyObserver = std::function<void(const std::string& next)>;

/// Measures the runner's backends on batches of `items`, most needed first, until the time is up.
/// However little there is, it times two random batches.
Survey run_survey(BatchRunner& runner, const Dataset& dataset, int64_t items,
                  TimeBudget& time_budget, const SurveyObserver& observer);

}  // namespace jagbench::advise

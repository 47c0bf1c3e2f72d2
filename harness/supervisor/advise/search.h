#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "harness/supervisor/advise/survey.h"

namespace jagbench::advise {

class TimeBudget {
 public:
  /// The clock starts now.
  explicit TimeBudget(double budget_seconds) : budget_(budget_seconds) {}
  TimeBudget(const TimeBudget&) = delete;
  TimeBudget& operator=(const TimeBudget&) = delete;
  virtual ~TimeBudget() = default;

  double budget() const { return budget_; }
  virtual double spent() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  double budget_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Told what is about to be measured.
using SearchObserver = std::function<void(const std::string& next)>;

struct SearchOutcome {
  /// Empty if the best plan is known well enough. Otherwise about the budget that would show it.
  std::optional<double> needed_seconds;
  /// Whether a batch that would have told more was passed over.
  bool out_of_time = false;
  /// Whether the best plan's largest batches are known to be right, and to fit.
  bool is_confirmed = true;
};

/// Checks the candidates, and then times whichever batch tells most for its seconds, until nothing
/// is in doubt or the time is up. However little there is, it times each candidate once; it refuses
/// if even that would take far too long.
SearchOutcome search(Survey& survey, const TimeBudget& time_budget, const SearchObserver& observer);

}  // namespace jagbench::advise

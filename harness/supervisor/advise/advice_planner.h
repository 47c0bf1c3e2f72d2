#pragma once

#include <functional>
#include <string>

#include "harness/supervisor/advise/batch_runner.h"
#include "harness/supervisor/advise/dataset.h"
#include "harness/supervisor/advise/survey.h"
#include "harness/supervisor/advise/time_budget.h"

namespace jagbench::advise {

/// Told what is about to be measured.
using SurveyObserver = std::function<void(const std::string& next)>;

/// Measures the runner's backends on batches of `items`, most needed first, until the time is up.
/// However little there is, it times two random batches.
Survey run_survey(BatchRunner& runner, const Dataset& dataset, int64_t items,
                  TimeBudget& time_budget, const SurveyObserver& observer);

}  // namespace jagbench::advise

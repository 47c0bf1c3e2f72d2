#pragma once

#include <functional>
#include <string>

#include "harness/advise/arena.h"
#include "harness/advise/pace.h"
#include "harness/advise/population.h"
#include "harness/advise/survey.h"

namespace jagbench::advise {

/// Told what is about to be measured.
using SurveyObserver = std::function<void(const std::string& next)>;

/// Measures the arena's backends on batches of `items`, most needed first, until the time is up.
/// However little there is, it times two random batches.
Survey run_survey(Arena& arena, const Population& population, int64_t items, Pace& pace,
                  const SurveyObserver& observer);

}  // namespace jagbench::advise

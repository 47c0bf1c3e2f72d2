#include "harness/supervisor/advise/advice.h"

#include <algorithm>
#include <cmath>

namespace jagbench::advise {
namespace {

Advice::Plan plan_of(const Survey& survey, const PlanForecast& forecast, const PlanForecast* best) {
  const BatchingPlan& plan = *forecast.plan;
  const Sampling& sampling = plan.sampling;
  const Estimate epoch = survey.estimate(forecast.epoch);
  const bool by_tokens = takes_tokens(sampling.sampler);
  return {.sampler = sampling.sampler,
          .batch = by_tokens ? std::nullopt : std::optional(sampling.size),
          .tokens = by_tokens ? std::optional(sampling.size) : std::nullopt,
          .backend = survey.subject().candidates[plan.candidate].name,
          .epoch_ns = epoch.median,
          .low_ns = epoch.low,
          .high_ns = epoch.high,
          .worst_peak_bytes = std::llround(std::min(forecast.worst_bytes, 0x1p62)),
          .fits = forecast.fits,
          .steps = std::llround(plan.steps),
          .fill = plan.fill(),
          .extrapolated = survey.is_extrapolated(forecast),
          .rank = best != nullptr && forecast.fits
                      ? rank_against(survey, best->epoch, forecast.epoch)
                      : Rank::slower};
}

}  // namespace

Advice advice_from(Survey& survey, const SearchOutcome& outcome) {
  const Question& question = survey.question();
  const BatchSizes& sizes = survey.dataset().all();
  const std::vector<PlanForecast> forecasts = survey.forecasts(survey.times());
  const auto found = std::ranges::find_if(forecasts, &PlanForecast::can_be_advised);
  const PlanForecast* best = found != forecasts.end() ? &*found : nullptr;

  Advice advice;
  for (const PlanForecast& forecast : forecasts) {
    const Advice::Plan plan = plan_of(survey, forecast, best);
    if (forecast.plan->is_offered) advice.plans.push_back(plan);
    if (&forecast == best) advice.plan = plan;
    if (forecast.plan->sampling == question.usual() && plan.backend == question.baseline)
      advice.baseline_plan = plan;
  }
  if (const auto tokens = advice.plan ? advice.plan->tokens : std::nullopt) {
    for (int64_t item = 0; item < sizes.count(); ++item)
      advice.oversize_items += sizes.size_of(item) > *tokens ? 1 : 0;
  }
  advice.decided = !outcome.needed_seconds;
  advice.confirmed = outcome.is_confirmed;
  advice.needed_seconds = outcome.needed_seconds;
  advice.cost_model = {survey.prediction_error(), survey.timed_batches()};
  advice.order = question.order;
  advice.ranks = question.ranks;
  advice.baseline = question.baseline;
  advice.noise = survey.spread();
  for (const Cell& cell : survey.rejected())
    advice.rejected.push_back({cell.backend, cell.status.value(), cell.reason});
  advice.max_memory = survey.subject().memory_limit;
  advice.most_items_sized = survey.most_items_sized();

  Advice::Circumstances& measured = advice.measured;
  measured.unit = sizes.kind->unit;
  measured.items = sizes.count();
  measured.batch = question.batch;
  measured.batches = survey.timed_batches();
  measured.timed_batch = std::min(survey.most_items_timed(), question.batch);
  measured.out_of_time = outcome.out_of_time;
  compare_backends(survey, forecasts, advice);
  return advice;
}

}  // namespace jagbench::advise

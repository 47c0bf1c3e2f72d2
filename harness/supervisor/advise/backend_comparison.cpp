#include <algorithm>
#include <cmath>
#include <utility>

#include "harness/supervisor/advise/advice.h"
#include "harness/supervisor/sizes/generators.h"
#include "impl/core/error.h"
#include "impl/core/named.h"

namespace jagbench::advise {
namespace {

/// The same items and about the same rows at another fill, if the generator can make that.
std::optional<BatchSizes> refilled(const BatchSizes& batch, const char* generator,
                                   std::optional<double> fill, uint64_t seed) {
  const int64_t items = batch.count();
  const int64_t rows = std::max<int64_t>((batch.total() + items / 2) / items, 1) * items;
  try {
    return generate(get_named(generators(), generator, "generator"), *batch.kind, items, rows, fill,
                    seed);
  } catch (const Unreachable&) {
    return std::nullopt;
  }
}

/// Where a ratio of times reaches `target`, if it is a power of the fill between the two points.
double fill_at_ratio(double target, double fill, double ratio, double other_fill,
                     double other_ratio) {
  const double way =
      ratio > other_ratio ? std::log(target / ratio) / std::log(other_ratio / ratio) : 0;
  return fill * std::pow(other_fill / fill, std::clamp(way, 0.0, 1.0));
}

/// The backends on batches that stay as the user has them.
class BackendComparison {
 public:
  BackendComparison(Survey& survey, const std::vector<PlanForecast>& forecasts)
      : survey_(survey), question_(survey.question()), forecasts_(forecasts) {
    for (const PlanForecast& forecast : forecasts) {
      if (forecast.plan->sampling != question_.usual()) continue;
      usual_.push_back(&forecast);
      if (name_of(forecast) == question_.baseline) baseline_ = &forecast;
    }
    if (usual_.empty())
      refuse("no backend can take the largest batch of {} items; lower --batch", question_.batch);
    choice_ = usual_.front()->fits ? usual_.front()
                                   : std::ranges::min(usual_, {}, &PlanForecast::worst_bytes);
    std::ranges::stable_sort(usual_, {},
                             [](const PlanForecast* each) { return each->epoch.value; });
  }

  void fill_in(Advice& advice) {
    advice.backend = name_of(*choice_);
    advice.measured.fill = usual_fill();
    for (const PlanForecast* each : usual_) {
      advice.candidates.push_back(option(*each));
      const Rank rank = each != choice_ && each->fits
                            ? rank_against(survey_, choice_->epoch, each->epoch)
                            : Rank::slower;
      if (rank != Rank::slower)
        (rank == Rank::tied ? advice.ties : advice.undecided).push_back(name_of(*each));
      if (survey_.is_extrapolated(*each)) {
        advice.extrapolated = true;
        advice.measured.cut_for = each->fits ? "time" : advice.measured.cut_for.value_or("memory");
      }
      for (const PlanForecast& sorted : forecasts_) {
        if (sorted.plan->sampling == question_.sorted() &&
            sorted.plan->candidate == each->plan->candidate)
          advice.epoch.push_back({name_of(*each), each->epoch.value, sorted.epoch.value});
      }
    }
    if (baseline_ != nullptr) {
      const Estimate speedup = survey_.estimate(baseline_->epoch, &choice_->epoch);
      advice.over_baseline = {speedup.median, speedup.low, speedup.high,
                              mean_bytes(*baseline_) / mean_bytes(*choice_)};
    }

    const double fill = advice.measured.fill;
    const BatchSizes typical = survey_.dataset().typical(question_.batch);
    const auto try_fill = [&](const char* generator, std::optional<double> other) {
      if (const auto batch = refilled(typical, generator, other, question_.seed))
        advice.flips.push_back(flip_towards(*batch, fill));
    };
    if (fill < 0.95) try_fill("constant", std::nullopt);
    const double ragged = std::max(fill / 3, 1.5 / static_cast<double>(question_.batch));
    if (ragged < 0.8 * fill) try_fill("lognormal", ragged);
  }

 private:
  const std::string& name_of(const PlanForecast& forecast) const {
    return survey_.subject().candidates[forecast.plan->candidate].name;
  }

  /// Over an epoch of padded batches.
  double usual_fill() const {
    const BatchingPlan& plan = *(baseline_ != nullptr ? baseline_ : choice_)->plan;
    double real = 0;
    double padded = 0;
    for (const PlanBatch& batch : plan.batches) {
      real += batch.weight * batch.work.real_rows;
      padded += batch.weight * batch.work.padded_rows;
    }
    return real / padded;
  }

  double mean_bytes(const PlanForecast& forecast) {
    double bytes = 0;
    double weight = 0;
    for (const PlanBatch& batch : forecast.plan->batches) {
      bytes +=
          batch.weight *
          survey_.memory().bytes_of(forecast.plan->candidate, batch).value_or(forecast.worst_bytes);
      weight += batch.weight;
    }
    return bytes / weight;
  }

  Advice::Option option(const PlanForecast& forecast) {
    const size_t candidate = forecast.plan->candidate;
    const Cell& first = survey_.first_cell(candidate).value();
    const Survey::Capacity capacity = survey_.capacity_of(candidate);
    return {.backend = name_of(forecast),
            .time_ns = forecast.epoch.value / forecast.plan->steps,
            .peak_bytes = std::llround(std::min(mean_bytes(forecast), 0x1p62)),
            .measured_time_ns = median_of(first.samples.nanoseconds),
            .measured_peak_bytes = first.measured.peak_bytes,
            .fits = forecast.fits,
            .largest_batch = capacity.typical,
            .largest_worst_batch = capacity.worst};
  }

  /// The rival that would win on `batch`, or else the baseline catching up.
  Advice::Flip flip_towards(const BatchSizes& batch, double fill) const {
    const auto time_of = [&](const PlanForecast* each) {
      return survey_.times().predict(each->plan->candidate,
                                     survey_.subject().work_of(batch, each->plan->candidate));
    };
    const auto flip_to = [&](const PlanForecast* rival, bool wins) {
      const double here = rival->epoch.value / choice_->epoch.value;
      const double there = time_of(rival).value / time_of(choice_).value;
      return Advice::Flip{
          batch.fill(),
          fill_at_ratio(wins ? 1 / kTieRatio : kTieRatio, fill, here, batch.fill(), there),
          name_of(*rival), wins};
    };
    const PlanForecast* best =
        std::ranges::min(usual_, {}, [&](const PlanForecast* each) { return time_of(each).value; });
    const Rank of_choice = rank_against(survey_, time_of(best), time_of(choice_));
    if (of_choice == Rank::slower) return flip_to(best, true);
    const bool leads_baseline =
        baseline_ != nullptr &&
        rank_against(survey_, choice_->epoch, baseline_->epoch) == Rank::slower;
    const Rank of_baseline =
        leads_baseline ? rank_against(survey_, time_of(choice_), time_of(baseline_)) : Rank::slower;
    if (of_baseline == Rank::tied) return flip_to(baseline_, false);
    return {.tried_fill = batch.fill(),
            .undecided = of_choice == Rank::undecided || of_baseline == Rank::undecided};
  }

  Survey& survey_;
  const Question& question_;
  const std::vector<PlanForecast>& forecasts_;
  /// The fastest first.
  std::vector<const PlanForecast*> usual_;
  const PlanForecast* choice_ = nullptr;
  const PlanForecast* baseline_ = nullptr;
};

}  // namespace

void compare_backends(Survey& survey, const std::vector<PlanForecast>& forecasts, Advice& advice) {
  BackendComparison(survey, forecasts).fill_in(advice);
}

}  // namespace jagbench::advise

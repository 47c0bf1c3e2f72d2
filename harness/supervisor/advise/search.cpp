#include "harness/supervisor/advise/search.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>
#include <vector>

#include <functional>
#include "harness/model/text/numbers.h"
#include "impl/core/dims.h"
#include "impl/core/error.h"

namespace jagbench::advise {
namespace {

/// What any budget may be overrun to, so that a small question always has an answer.
constexpr double kLeastPatienceSeconds = 10;
/// The most rivals of the best plan that are looked into at once.
constexpr size_t kMostRivals = 12;

/// When a comparison is settled.
struct Precision {
  /// The share by which the best plan's time may be off, at two standard deviations.
  double error;
  /// The share by which another plan might yet be faster, at so many standard deviations.
  double regret;
  double deviations;
};

enum class Aim : uint8_t {
  /// The least that gives a recommendation, however long that takes.
  decide,
  /// The most that the budget allows, for the recommendation and for the backends' table.
  refine,
};

constexpr Precision precision_for(Aim aim) {
  // Anything finer than the second is lost in a machine's drift.
  return aim == Aim::decide ? Precision{0.25, 0.1, 1} : Precision{0.03, 0.025, 2};
}

/// Something that the answer rests on, and that is not yet known well enough.
struct Doubt {
  const PlanForecast* about;
  CostModel::Contrast contrast;
  /// The deviation that would settle it.
  double tolerance;
  double importance;
};

struct Probe {
  size_t candidate;
  PlanBatch batch;
  double seconds;
};

BatchSizes shortened(const BatchSizes& batch) {
  return batch.changed([](const Lengths& side) {
    std::vector<int64_t> values = side.values();
    for (int64_t& value : values) value = ceil_div(value, 2);
    return values;
  });
}

class Search {
 public:
  Search(Survey& survey, const TimeBudget& time_budget, const SearchObserver& observer)
      : survey_(survey),
        subject_(survey.subject()),
        dataset_(survey.dataset()),
        time_budget_(time_budget),
        observer_(observer),
        paces_(subject_.candidates.size()) {}

  SearchOutcome run() {
    start();
    if (survey_.rejected().size() == subject_.candidates.size()) return {};
    observer_("sizing the plans");
    for (size_t candidate = 0; candidate < subject_.candidates.size(); ++candidate) {
      // The dry runs are remembered, and would otherwise come after the budget had been spent.
      if (subject_.candidates[candidate].is_strategy) survey_.capacity_of(candidate);
      add_small_batches(candidate);
    }
    while (const std::optional<Probe> probe = next_probe(survey_.times(), Aim::refine))
      take(*probe);
    const double unconfirmed_seconds = confirm_best();
    return {needed_seconds(unconfirmed_seconds), out_of_time_, unconfirmed_seconds == 0};
  }

 private:
  /// Seconds on the wall, and those that `call_seconds` had reckoned with.
  struct Pace {
    double spent = 0.15;
    double reckoned = 0.1;
  };

  double seconds_left() const {
    // For the conclusions, and for ending the workers.
    constexpr double kReservedShare = 0.04;
    constexpr double kReservedSeconds = 0.7;
    return (1 - kReservedShare) * time_budget_.budget() - kReservedSeconds - time_budget_.spent();
  }

  /// For all the candidates, by nominal rates.
  double nominal_seconds(const BatchSizes& batch) const {
    double ns = 0;
    for (size_t candidate = 0; candidate < subject_.candidates.size(); ++candidate)
      ns += subject_.nanoseconds.of(subject_.work_of(batch, candidate));
    return ns * 1e-9;
  }

  /// Checks every candidate, and times all on one batch.
  void start() {
    constexpr int64_t kFewestItems = 4;
    const double allowed = std::max(time_budget_.budget() / 20, 0.5);
    const auto is_too_large = [&](const BatchSizes& batch) {
      const BatchWork padded = work_in(batch, BatchLayout::padded, {}, 1);
      return subject_.calls_to_check * nominal_seconds(batch) > allowed ||
             2 * (subject_.bytes.of(padded) - subject_.bytes.call) >
                 static_cast<double>(subject_.memory_limit);
    };
    int64_t items = std::clamp(survey_.question().batch, kFewestItems, subject_.most_items_checked);
    while (items > kFewestItems && is_too_large(dataset_.typical(items)))
      items = std::max(items / 2, kFewestItems);
    const BatchSizes whole = dataset_.typical(items);
    // Shorter items still show a wrong result, down to where a kernel has no full tile left.
    constexpr int64_t kLeastShortenedRows = 64;
    BatchSizes checked = whole;
    while (is_too_large(checked) && checked.padded_size() > kLeastShortenedRows)
      checked = shortened(checked);
    const bool is_shortened = checked.total() < whole.total();
    const BatchSizes first = is_shortened ? dataset_.item_at(0) : whole;
    const double least_seconds = nominal_seconds(first);
    if (least_seconds > std::max(time_budget_.budget(), kLeastPatienceSeconds)) {
      refuse(
          "--budget is too small to time even the smallest item, of {} {}, whole on every backend; "
          "that "
          "needs about {:.0f} s, and 'jagbench sizes' shows the padding without timing anything",
          first.total(), first.kind->unit, 2 * least_seconds);
    }

    observer_("checking the backends");
    survey_.check(checked, is_shortened);
    for (size_t candidate = 0; candidate < subject_.candidates.size(); ++candidate) {
      if (!survey_.is_rejected(candidate) && !survey_.first_cell(candidate))
        take({candidate, {first, subject_.work_of(first, candidate)}, 0});
    }
  }

  /// For when a plan's own batches would take too long. Their items are whole too.
  void add_small_batches(size_t candidate) {
    std::vector<PlanBatch>& batches = small_batches_.emplace_back();
    const auto add = [&](const BatchSizes& batch) {
      batches.push_back({batch, subject_.work_of(batch, candidate)});
    };
    for (const double share : {0.0, 0.5, 0.9, 0.99, 0.999, 1.0}) add(dataset_.item_at(share));
    for (int64_t items = 2; items <= std::min(dataset_.size(), subject_.most_items); items *= 2)
      add(dataset_.typical(items));
    add(dataset_.typical_and_largest(2));
  }

  double call_seconds(double call_ns, const BatchWork& work) const {
    const double calls = call_ns > kLongCallNs ? 1 : call_ns > 5 * kSamplingNs ? 2 : 3;
    return 1e-9 * (calls * call_ns + kSamplingNs + subject_.setup_ns_a_row * work.real_rows);
  }

  void take(const Probe& probe) {
    const int64_t items = probe.batch.sizes.count();
    observer_(fmt::format("{} on {} item{}", printable(subject_.candidates[probe.candidate].name),
                          items, items == 1 ? "" : "s"));
    const double start = time_budget_.spent();
    const std::optional<double> call_ns = survey_.time(probe.candidate, probe.batch);
    if (!call_ns) return;
    paces_[probe.candidate].spent += time_budget_.spent() - start;
    paces_[probe.candidate].reckoned += call_seconds(*call_ns, probe.batch.work);
  }

  std::vector<Doubt> doubts_in(const std::vector<PlanForecast>& forecasts, const CostModel& model,
                               Aim aim) const {
    const Precision precision = precision_for(aim);
    std::vector<Doubt> doubts;

    if (const auto best = std::ranges::find_if(forecasts, &PlanForecast::can_be_advised);
        best != forecasts.end()) {
      for (const PlanForecast& rival : forecasts) {
        if (!rival.can_be_advised() || &rival == &*best) continue;
        const double tolerance =
            std::log(rival.epoch.value / best->epoch.value * (1 + precision.regret)) /
            precision.deviations;
        // This bound spares most plans the costlier contrast.
        if (model.deviation_of(rival.epoch) + model.deviation_of(best->epoch) > tolerance)
          doubts.push_back({&rival, model.contrast(rival.epoch, &best->epoch), tolerance, 1});
      }
      std::ranges::sort(doubts, {}, [](const Doubt& doubt) {
        return -doubt.contrast.deviation / doubt.tolerance;
      });
      if (doubts.size() > kMostRivals) doubts.erase(doubts.begin() + kMostRivals, doubts.end());
      doubts.insert(doubts.begin(), {&*best, model.contrast(best->epoch), precision.error / 2, 4});
    }
    if (aim == Aim::decide) return doubts;

    // The backends on the user's own batches are an answer too, and every gain is over one of them.
    const PlanForecast* leader = nullptr;
    for (const PlanForecast& usual : forecasts) {
      if (usual.plan->sampling != survey_.question().usual()) continue;
      leader = leader != nullptr ? leader : &usual;
      const double lag = std::abs(std::log(usual.epoch.value / leader->epoch.value));
      const bool is_baseline =
          subject_.candidates[usual.plan->candidate].name == survey_.question().baseline;
      const double tolerance = std::min((lag + precision.error) / 2,
                                        is_baseline ? precision.error : 2 * precision.error);
      doubts.push_back({&usual,
                        model.contrast(usual.epoch, leader != &usual ? &leader->epoch : nullptr),
                        tolerance, is_baseline || leader == &usual ? 1 : 0.5});
    }
    return doubts;
  }

  static bool is_open(const Doubt& doubt) { return doubt.contrast.deviation > doubt.tolerance; }

  /// How much of the doubts one more measurement of that batch would take away.
  static double gain_of(const CostModel::Prediction& call, double variance,
                        const std::vector<Doubt>& doubts) {
    double gain = 0;
    for (const Doubt& doubt : doubts) {
      if (!is_open(doubt)) continue;
      const double before = std::pow(doubt.contrast.deviation, 2);
      const double after = before - std::pow(doubt.contrast.covariance_with(call), 2) / variance;
      gain += doubt.importance *
              std::log(before / std::max(after, doubt.tolerance * doubt.tolerance / 2));
    }
    return gain;
  }

  std::optional<Probe> next_probe(const CostModel& model, Aim aim) {
    constexpr double kLeastGain = 0.02;
    const std::vector<PlanForecast> forecasts = survey_.forecasts(model);
    const std::vector<Doubt> doubts = doubts_in(forecasts, model, aim);
    // Counting this much for each probe keeps a long budget from going on thousands of tiny ones,
    // which would tell of the large batches only by way of the model.
    const double toll_seconds = time_budget_.budget() / 200;
    const auto leader = std::ranges::find_if(forecasts, &PlanForecast::can_be_advised);
    const double kept_seconds =
        leader != forecasts.end() ? std::min(seconds_to_confirm(*leader), time_budget_.budget() / 4)
                                  : 0;
    const double left = aim == Aim::refine ? seconds_left() - kept_seconds : HUGE_VAL;
    std::optional<Probe> best;
    double best_rate = 0;
    bool passed_over = false;
    const auto consider = [&](size_t candidate, const PlanBatch& batch) {
      if (batch.work.real_rows == 0 || !survey_.memory().may_fit(candidate, batch.work)) return;
      const CostModel::Prediction call = model.predict(candidate, batch.work);
      const double deviation = model.deviation_of(call);
      // A batch that is timed again repeats whatever the model misses in it.
      const double noise =
          model.noise() * static_cast<double>(1 + survey_.tries_of(candidate, batch.work));
      const double gain = gain_of(call, deviation * deviation + noise * noise, doubts);
      const auto seconds_for = [&](double call_ns) {
        return call_seconds(call_ns, batch.work) * paces_[candidate].spent /
               paces_[candidate].reckoned;
      };
      const double seconds = seconds_for(call.value);
      if (gain < kLeastGain || gain / (seconds + toll_seconds) <= best_rate) return;
      if (seconds_for(call.value * std::exp(1.5 * std::hypot(deviation, noise))) > left) {
        passed_over = true;
        return;
      }
      best_rate = gain / (seconds + toll_seconds);
      best = {candidate, batch, seconds};
    };
    std::set<size_t> candidates;
    for (const Doubt& doubt : doubts) {
      const BatchingPlan& plan = *doubt.about->plan;
      for (const PlanBatch& batch : plan.batches) consider(plan.candidate, batch);
      if (!candidates.insert(plan.candidate).second) continue;
      for (const PlanBatch& batch : small_batches_[plan.candidate]) consider(plan.candidate, batch);
    }
    if (aim == Aim::refine) out_of_time_ = passed_over;
    return best;
  }

  double seconds_to_confirm(const PlanForecast& forecast) const {
    const size_t candidate = forecast.plan->candidate;
    double seconds = 0;
    for (const PlanBatch& batch : survey_.unconfirmed(*forecast.plan)) {
      const CostModel::Prediction call = survey_.times().predict(candidate, batch.work);
      // A call to check, one to read the peak, and about one for what it is compared with.
      seconds += 1e-9 * (3 * call.value * std::exp(survey_.times().deviation_of(call)) +
                         4 * subject_.setup_ns_a_row * batch.work.real_rows);
    }
    return seconds;
  }

  /// A backend may be wrong, or run out of memory, only on batches that the search never needed.
  /// This runs the best plan's largest. It gives the seconds that there were not for that, or 0.
  double confirm_best() {
    // This much is worth overrunning any budget for.
    constexpr double kAlwaysSeconds = 1;
    // A plan so near is no worse, and its smaller batches may be quick enough to confirm.
    constexpr double kAsGood = 1.03;
    const double deadline = time_budget_.spent() + std::max(seconds_left(), kAlwaysSeconds);
    for (;;) {
      std::vector<PlanForecast> forecasts = survey_.forecasts(survey_.times());
      std::erase_if(forecasts, std::not_fn(&PlanForecast::can_be_advised));
      if (forecasts.empty() || seconds_to_confirm(forecasts.front()) == 0) return 0;
      const PlanForecast& best = forecasts.front();
      const auto chosen = std::ranges::find_if(forecasts, [&](const PlanForecast& each) {
        return each.epoch.value > kAsGood * best.epoch.value ||
               seconds_to_confirm(each) <= std::max(deadline - time_budget_.spent(), 0.0);
      });
      if (chosen == forecasts.end() || chosen->epoch.value > kAsGood * best.epoch.value)
        return seconds_to_confirm(best);
      for (auto passed = forecasts.begin(); passed != chosen; ++passed)
        survey_.withdraw(*passed->plan);
      observer_("the best plan's largest batch");
      const std::vector<PlanBatch> batches = survey_.unconfirmed(*chosen->plan);
      if (!batches.empty()) survey_.confirm(chosen->plan->candidate, batches.front());
    }
  }

  /// Goes on with the search in thought: what a batch would settle does not depend on its time.
  std::optional<double> needed_seconds(double unconfirmed_seconds) {
    constexpr int kMostImagined = 24;
    constexpr double kMargin = 2;
    const auto is_decided = [&](const CostModel& model) {
      return std::ranges::none_of(doubts_in(survey_.forecasts(model), model, Aim::decide), is_open);
    };
    CostModel model = survey_.times();
    if (is_decided(model) && unconfirmed_seconds == 0) return std::nullopt;
    double seconds = unconfirmed_seconds;
    for (int imagined = 0; imagined < kMostImagined && !is_decided(model); ++imagined) {
      const std::optional<Probe> probe = next_probe(model, Aim::decide);
      if (!probe) break;
      seconds += probe->seconds;
      model.observe(probe->candidate, probe->batch.work,
                    model.predict(probe->candidate, probe->batch.work).value);
    }
    return std::ceil(kMargin * (time_budget_.spent() + seconds));
  }

  Survey& survey_;
  const Subject& subject_;
  const Dataset& dataset_;
  const TimeBudget& time_budget_;
  const SearchObserver& observer_;
  /// These two are by candidate.
  std::vector<Pace> paces_;
  std::vector<std::vector<PlanBatch>> small_batches_;
  bool out_of_time_ = false;
};

}  // namespace

SearchOutcome search(Survey& survey, const TimeBudget& time_budget,
                     const SearchObserver& observer) {
  return Search(survey, time_budget, observer).run();
}

}  // namespace jagbench::advise

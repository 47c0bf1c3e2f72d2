#include "harness/supervisor/advise/advice_planner.h"

#include <algorithm>
#include "harness/model/statistics.h"
#include "harness/supervisor/advise/memory_estimator.h"

namespace jagbench::advise {
namespace {

constexpr size_t kRandomBatches = 4;
constexpr size_t kFewestRandomBatches = 2;
constexpr size_t kSortedBatches = 3;
/// A backend's ten turns, with their warm-ups, however short its call.
constexpr double kLeastSecondsABackend = 0.05;
/// Timing one batch for longer adds little.
constexpr double kMostSecondsASample = 1.5;
/// A batch sample that is expected to take no longer needs no pilot, and is never downsized for
/// time.
constexpr double kShortSampleSeconds = 0.05;

using Batches = std::vector<BatchSizes>;

class AdvicePlanner {
 public:
  AdvicePlanner(BatchRunner& runner, const Dataset& dataset, int64_t items, TimeBudget& time_budget,
                const SurveyObserver& observer)
      : runner_(runner), dataset_(dataset), time_budget_(time_budget), observer_(observer) {
    for (const std::string& backend : runner.planned().backends)
      survey_.candidates.push_back({backend, runner.catalog().backend(backend).layout});
    survey_.items = items;
    survey_.batches_an_epoch = static_cast<double>(dataset.size()) / static_cast<double>(items);
  }

  Survey run() && {
    observer_("drawing batches");
    const Batches random = represent(random_batches(), kRandomBatches, survey_.random);
    memory_.size_up(random.front());
    find_pace(random);
    time_random(random);
    if (survey_.candidates.empty()) return std::move(survey_);
    observer_("the largest batch that fits");
    memory_.find_capacities(dataset_);
    time_end_to_end(random.front());
    time_sorted();
    time_other_fills(random.front());
    return std::move(survey_);
  }

 private:
  Batches random_batches() const {
    if (survey_.items == dataset_.size()) return {dataset_.all()};
    if (survey_.items > dataset_.size()) return {dataset_.typical(survey_.items)};
    return dataset_.random_batches(survey_.items);
  }

  Batches represent(const Batches& all, size_t count, Epoch& epoch) const {
    std::vector<CostEstimate> costs;
    costs.reserve(all.size());
    for (const BatchSizes& batch : all) costs.push_back(runner_.cost_on(batch));
    epoch.mean = mean_of(costs);
    Batches chosen;
    for (const size_t index : representatives(costs, count)) chosen.push_back(all[index]);
    return chosen;
  }

  double load_of(const CostEstimate& cost) const {
    double load = 0;
    for (const Candidate& candidate : survey_.candidates) load += cost.with(candidate.padded_share);
    return load;
  }

  double seconds_for(const Batches& batches, const Subsample& subsample) const {
    double load = 0;
    for (const BatchSizes& batch : batches)
      load += load_of(runner_.cost_on(subsample.applied_to(batch)));
    return time_budget_.seconds_for(load);
  }

  double least_seconds(const Batches& batches) const {
    return (time_budget_.overhead() + kLeastSecondsABackend * std::ssize(survey_.candidates)) *
           std::ssize(batches);
  }

  Subsample fit_to_time(const Batches& batches, Subsample subsample, double seconds) const {
    seconds = std::max(seconds - least_seconds(batches), kShortSampleSeconds * std::ssize(batches));
    if (seconds_for(batches, subsample) <= seconds) return subsample;
    // A resize's output, say, costs the same however small its input. Cutting stops where it
    // no longer saves much.
    Subsample smallest = subsample;
    while (const auto next = smallest.next(batches.front())) smallest = *next;
    seconds = std::max(seconds, 1.5 * seconds_for(batches, smallest));
    while (seconds_for(batches, subsample) > seconds)
      subsample = subsample.next(batches.front()).value();
    return subsample;
  }

  /// Pilots that grow towards the size of the real batch samples, since small problems mislead.
  void find_pace(const Batches& random) {
    const Batches first{random.front()};
    const Subsample none{survey_.items};
    if (seconds_for(first, none) <= kShortSampleSeconds) return;
    observer_("finding how much fits the budget");
    double last = 0;
    for (int pilot = 0; !survey_.candidates.empty(); ++pilot) {
      const double seconds = pilot == 0 ? 0 : least_seconds(first) + time_budget_.budget() / 50;
      const Subsample subsample = memory_.fit(first, fit_to_time(first, none, seconds));
      const double cost = runner_.cost_on(subsample.applied_to(first.front())).useful;
      // The first also pays for whatever a framework sets up once.
      if (pilot > 1 && cost < 3 * last) return;
      last = cost;
      time_budget_.distrust();
      time(first.front(), subsample, Timing::op, 0, "");
    }
  }

  /// For the random batches, and the first of them again with its conversion.
  Subsample subsample_for(Batches random, double share_of_time) const {
    random.push_back(random.front());
    return fit_to_time(random, {survey_.items}, share_of_time * time_budget_.left());
  }

  void time_random(Batches random) {
    // Whole batches are worth a larger share of the time.
    Subsample for_time = subsample_for(random, 0.7);
    if (for_time.changes(random.front())) for_time = subsample_for(random, 0.55);
    // So few items would flatter buckets and loops. The choice comes before the other questions.
    if (for_time.items < std::min(survey_.items, kManyItems)) {
      random.resize(std::min(random.size(), kFewestRandomBatches));
      for_time = subsample_for(random, 0.8);
    }
    survey_.subsample = memory_.fit(random, for_time);
    survey_.downsized_for_memory = !for_time.changes(random.front());

    const double seconds = 0.3 * time_budget_.left() / std::ssize(random);
    for (size_t i = 0; i < random.size() && !survey_.candidates.empty(); ++i) {
      if (i >= kFewestRandomBatches && !has_time_for({random[i]}, survey_.subsample)) return;
      const std::string name = fmt::format("random {}", i + 1);
      observer_(name);
      BatchSample batch_sample = time(random[i], survey_.subsample, Timing::op, seconds, name);
      reject_if(batch_sample, [](Status status) { return status != Status::ok; });
      memory_.note_whole_bytes(random[i], batch_sample);
      survey_.random.batch_samples.push_back(std::move(batch_sample));
    }
  }

  void time_end_to_end(const BatchSizes& batch) {
    if (runner_.setup().axes.launch == LaunchMode::graph ||
        !has_time_for({batch}, survey_.subsample))
      return;
    observer_("with conversion");
    survey_.end_to_end =
        time(batch, survey_.subsample, Timing::end_to_end, time_budget_.left() / 6, "random 1");
  }

  void time_sorted() {
    if (survey_.batches_an_epoch < 2) return;
    const Batches sorted =
        represent(dataset_.sorted_batches(survey_.items), kSortedBatches, survey_.sorted);
    const Subsample subsample =
        memory_.fit(sorted, fit_to_time(sorted, survey_.subsample, 0.55 * time_budget_.left()));
    if (!has_time_for(sorted, subsample)) return;
    const double seconds = 0.3 * time_budget_.left() / std::ssize(sorted);
    for (const BatchSizes& batch : sorted) {
      const std::string name = fmt::format("sorted {}", survey_.sorted.batch_samples.size() + 1);
      observer_(name);
      survey_.sorted.batch_samples.push_back(time(batch, subsample, Timing::op, seconds, name));
    }
  }

  void time_other_fills(const BatchSizes& batch) {
    const auto time_at = [&](const char* generator, std::optional<double> fill, const char* name,
                             double share_of_time) {
      const auto other = refilled(batch, generator, fill, runner_.setup().input_spec.seed);
      if (!other) return;
      const double seconds = share_of_time * time_budget_.left();
      const Subsample subsample =
          memory_.fit({*other}, fit_to_time({*other}, survey_.subsample, seconds));
      if (!has_time_for({*other}, subsample)) return;
      observer_(name);
      survey_.other_fills.push_back(time(*other, subsample, Timing::op, seconds / 2, name));
    };
    if (batch.fill() < 0.95) time_at("constant", std::nullopt, "evened out", 0.4);
    const double ragged = std::max(batch.fill() / 3, 1.5 / static_cast<double>(survey_.items));
    if (ragged < 0.8 * batch.fill()) time_at("lognormal", ragged, "more ragged", 0.6);
  }

  bool has_time_for(const Batches& batches, const Subsample& subsample) {
    if (survey_.candidates.empty()) return false;
    const double seconds = seconds_for(batches, subsample) + least_seconds(batches);
    survey_.out_of_time = survey_.out_of_time || seconds > time_budget_.left();
    return seconds <= time_budget_.left();
  }

  BatchSample time(const BatchSizes& batch, const Subsample& subsample, Timing timing,
                   double seconds, const std::string& name) {
    const BatchSizes timed = subsample.applied_to(batch);
    BatchSample batch_sample{runner_.cost_on(batch), runner_.cost_on(timed),
                             subsample.changes(batch), batch.fill()};
    std::vector<std::string> backends;
    backends.reserve(survey_.candidates.size());
    for (const Candidate& candidate : survey_.candidates) backends.push_back(candidate.backend);
    const double start = time_budget_.spent();
    batch_sample.cells =
        runner_.time(timed, backends, timing, std::min(seconds, kMostSecondsASample),
                     batch_sample.downsized && !name.empty() ? name + ", downsized" : name);
    time_budget_.learn(load_of(batch_sample.timed), time_budget_.spent() - start,
                       batch_sample.cells);
    reject_if(batch_sample, is_fault);
    return batch_sample;
  }

  void reject_if(const BatchSample& batch_sample, bool (*unfit)(Status)) {
    for (const Cell& cell : batch_sample.cells) {
      const auto is_it = [&](const Candidate& other) { return other.backend == cell.backend; };
      if (unfit(cell.status.value()) && std::erase_if(survey_.candidates, is_it) > 0)
        survey_.rejected.push_back(cell);
    }
  }

  BatchRunner& runner_;
  const Dataset& dataset_;
  TimeBudget& time_budget_;
  const SurveyObserver& observer_;
  Survey survey_;
  MemoryEstimator memory_{runner_, survey_};
};

}  // namespace

void TimeBudget::learn(double load, double seconds, const std::vector<Cell>& cells) {
  // The check before, the calibration and the check after.
  constexpr double kCallsBesideRounds = 4;
  double in_calls = 0;
  // Short calls are repeated to fill the time, and a larger batch sample would not repeat them.
  double in_needed_calls = 0;
  for (const Cell& cell : cells) {
    const Samples& samples = cell.samples;
    if (samples.nanoseconds.empty()) continue;
    const double call = median_of(samples.nanoseconds) * 1e-9;
    for (const double call_ns : samples.nanoseconds)
      in_calls += call_ns * 1e-9 * static_cast<double>(samples.calls + samples.warm_up);
    in_calls += call * kCallsBesideRounds;
    in_needed_calls += call * (kCallsBesideRounds + kFewestRounds);
  }
  // Making inputs, the oracle and the like.
  const double in_harness = std::max(seconds - in_calls, 0.0);
  overhead_ = std::min(overhead_.value_or(in_harness), in_harness);
  if (!trusted_) load_ = seconds_ = 0;
  trusted_ = true;
  load_ += load;
  seconds_ += in_needed_calls + in_harness - *overhead_;
}

Survey run_survey(BatchRunner& runner, const Dataset& dataset, int64_t items,
                  TimeBudget& time_budget, const SurveyObserver& observer) {
  return AdvicePlanner(runner, dataset, items, time_budget, observer).run();
}

}  // namespace jagbench::advise

#include "harness/advise/surveyor.h"

#include "harness/advise/memory_gauge.h"

namespace jagbench::advise {
namespace {

constexpr size_t kRandomBatches = 4;
constexpr size_t kFewestRandomBatches = 2;
constexpr size_t kSortedBatches = 3;
/// A backend's ten turns, with their warm-ups, however short its call.
constexpr double kLeastSecondsABackend = 0.05;
/// Timing one batch for longer adds little.
constexpr double kMostSecondsATrial = 1.5;
/// A trial that is expected to take no longer needs no pilot, and is never downsized for time.
constexpr double kShortTrialSeconds = 0.05;

using Batches = std::vector<BatchSizes>;

class Surveyor {
 public:
  Surveyor(Arena& arena, const Population& population, int64_t items, Pace& pace,
           const SurveyObserver& observer)
      : arena_(arena), population_(population), pace_(pace), observer_(observer) {
    for (const std::string& backend : arena.planned().backends)
      survey_.candidates.push_back({backend});
    survey_.items = items;
    survey_.batches_an_epoch = static_cast<double>(population.size()) / static_cast<double>(items);
  }

  Survey run() && {
    observer_("drawing batches");
    const Batches random = represent(random_batches(), kRandomBatches, survey_.random);
    memory_.size_up(random.front());
    find_pace(random);
    time_random(random);
    if (survey_.candidates.empty()) return std::move(survey_);
    observer_("the largest batch that fits");
    memory_.find_capacities(population_);
    time_end_to_end(random.front());
    time_sorted();
    time_other_fills(random.front());
    return std::move(survey_);
  }

 private:
  Batches random_batches() const {
    if (survey_.items == population_.size()) return {population_.all()};
    if (survey_.items > population_.size()) return {population_.typical(survey_.items)};
    return population_.random_batches(survey_.items);
  }

  Batches represent(const Batches& all, size_t count, Epoch& epoch) const {
    std::vector<Effort> efforts;
    efforts.reserve(all.size());
    for (const BatchSizes& batch : all) efforts.push_back(arena_.effort_on(batch));
    epoch.mean = mean_of(efforts);
    Batches chosen;
    for (const size_t index : representatives(efforts, count)) chosen.push_back(all[index]);
    return chosen;
  }

  double load_of(const Effort& effort) const {
    double load = 0;
    for (const Candidate& candidate : survey_.candidates)
      load += effort.with(candidate.padded_share);
    return load;
  }

  double seconds_for(const Batches& batches, const Downsizing& downsizing) const {
    double load = 0;
    for (const BatchSizes& batch : batches)
      load += load_of(arena_.effort_on(downsizing.applied_to(batch)));
    return pace_.seconds_for(load);
  }

  double least_seconds(const Batches& batches) const {
    return (pace_.overhead() + kLeastSecondsABackend * std::ssize(survey_.candidates)) *
           std::ssize(batches);
  }

  Downsizing fit_to_time(const Batches& batches, Downsizing downsizing, double seconds) const {
    seconds = std::max(seconds - least_seconds(batches), kShortTrialSeconds * std::ssize(batches));
    if (seconds_for(batches, downsizing) <= seconds) return downsizing;
    // A resize's output, say, costs the same however small its input. Cutting stops where it
    // no longer saves much.
    Downsizing smallest = downsizing;
    while (const auto next = smallest.next(batches.front())) smallest = *next;
    seconds = std::max(seconds, 1.5 * seconds_for(batches, smallest));
    while (seconds_for(batches, downsizing) > seconds)
      downsizing = downsizing.next(batches.front()).value();
    return downsizing;
  }

  /// Pilots that grow towards the size of the real trials, since small problems mislead.
  void find_pace(const Batches& random) {
    const Batches first{random.front()};
    const Downsizing none{survey_.items};
    if (seconds_for(first, none) <= kShortTrialSeconds) return;
    observer_("finding how much fits the budget");
    double last = 0;
    for (int pilot = 0; !survey_.candidates.empty(); ++pilot) {
      const double seconds = pilot == 0 ? 0 : least_seconds(first) + pace_.budget() / 50;
      const Downsizing downsizing = memory_.fit(first, fit_to_time(first, none, seconds));
      const double effort = arena_.effort_on(downsizing.applied_to(first.front())).useful;
      // The first also pays for whatever a framework sets up once.
      if (pilot > 1 && effort < 3 * last) return;
      last = effort;
      pace_.distrust();
      time(first.front(), downsizing, Timing::op, 0, "");
    }
  }

  /// For the random batches, and the first of them again with its conversion.
  Downsizing downsizing_for(Batches random, double share_of_time) const {
    random.push_back(random.front());
    return fit_to_time(random, {survey_.items}, share_of_time * pace_.left());
  }

  void time_random(Batches random) {
    // Whole batches are worth a larger share of the time.
    Downsizing for_time = downsizing_for(random, 0.7);
    if (for_time.changes(random.front())) for_time = downsizing_for(random, 0.55);
    // So few items would flatter buckets and loops. The choice comes before the other questions.
    if (for_time.items < std::min(survey_.items, kManyItems)) {
      random.resize(std::min(random.size(), kFewestRandomBatches));
      for_time = downsizing_for(random, 0.8);
    }
    survey_.downsizing = memory_.fit(random, for_time);
    survey_.downsized_for_memory = !for_time.changes(random.front());

    const double seconds = 0.3 * pace_.left() / std::ssize(random);
    for (size_t i = 0; i < random.size() && !survey_.candidates.empty(); ++i) {
      if (i >= kFewestRandomBatches && !has_time_for({random[i]}, survey_.downsizing)) return;
      const std::string name = fmt::format("random {}", i + 1);
      observer_(name);
      Trial trial = time(random[i], survey_.downsizing, Timing::op, seconds, name);
      reject_if(trial, [](Status status) { return status != Status::ok; });
      memory_.note_whole_bytes(random[i], trial);
      survey_.random.trials.push_back(std::move(trial));
    }
  }

  void time_end_to_end(const BatchSizes& batch) {
    if (arena_.setup().graph || !has_time_for({batch}, survey_.downsizing)) return;
    observer_("with conversion");
    survey_.end_to_end =
        time(batch, survey_.downsizing, Timing::end_to_end, pace_.left() / 6, "random 1");
  }

  void time_sorted() {
    if (survey_.batches_an_epoch < 2) return;
    const Batches sorted =
        represent(population_.sorted_batches(survey_.items), kSortedBatches, survey_.sorted);
    const Downsizing downsizing =
        memory_.fit(sorted, fit_to_time(sorted, survey_.downsizing, 0.55 * pace_.left()));
    if (!has_time_for(sorted, downsizing)) return;
    const double seconds = 0.3 * pace_.left() / std::ssize(sorted);
    for (const BatchSizes& batch : sorted) {
      const std::string name = fmt::format("sorted {}", survey_.sorted.trials.size() + 1);
      observer_(name);
      survey_.sorted.trials.push_back(time(batch, downsizing, Timing::op, seconds, name));
    }
  }

  void time_other_fills(const BatchSizes& batch) {
    const auto time_at = [&](const char* generator, std::optional<double> fill, const char* name,
                             double share_of_time) {
      const auto other = refilled(batch, generator, fill, arena_.setup().recipe.seed);
      if (!other) return;
      const double seconds = share_of_time * pace_.left();
      const Downsizing downsizing =
          memory_.fit({*other}, fit_to_time({*other}, survey_.downsizing, seconds));
      if (!has_time_for({*other}, downsizing)) return;
      observer_(name);
      survey_.other_fills.push_back(time(*other, downsizing, Timing::op, seconds / 2, name));
    };
    if (batch.fill() < 0.95) time_at("constant", std::nullopt, "evened out", 0.4);
    const double ragged = std::max(batch.fill() / 3, 1.5 / static_cast<double>(survey_.items));
    if (ragged < 0.8 * batch.fill()) time_at("lognormal", ragged, "more ragged", 0.6);
  }

  bool has_time_for(const Batches& batches, const Downsizing& downsizing) {
    if (survey_.candidates.empty()) return false;
    const double seconds = seconds_for(batches, downsizing) + least_seconds(batches);
    survey_.out_of_time = survey_.out_of_time || seconds > pace_.left();
    return seconds <= pace_.left();
  }

  Trial time(const BatchSizes& batch, const Downsizing& downsizing, Timing timing, double seconds,
             const std::string& name) {
    const BatchSizes timed = downsizing.applied_to(batch);
    Trial trial{arena_.effort_on(batch), arena_.effort_on(timed), downsizing.changes(batch),
                batch.fill()};
    std::vector<std::string> backends;
    backends.reserve(survey_.candidates.size());
    for (const Candidate& candidate : survey_.candidates) backends.push_back(candidate.backend);
    const double start = pace_.spent();
    trial.cells = arena_.time(timed, backends, timing, std::min(seconds, kMostSecondsATrial),
                              trial.downsized && !name.empty() ? name + ", downsized" : name);
    pace_.learn(load_of(trial.timed), pace_.spent() - start, trial.cells);
    reject_if(trial, is_fault);
    return trial;
  }

  void reject_if(const Trial& trial, bool (*unfit)(Status)) {
    for (const Cell& cell : trial.cells) {
      const auto is_it = [&](const Candidate& other) { return other.backend == cell.backend; };
      if (unfit(cell.status.value()) && std::erase_if(survey_.candidates, is_it) > 0)
        survey_.rejected.push_back(cell);
    }
  }

  Arena& arena_;
  const Population& population_;
  Pace& pace_;
  const SurveyObserver& observer_;
  Survey survey_;
  MemoryGauge memory_{arena_, survey_};
};

}  // namespace

Survey run_survey(Arena& arena, const Population& population, int64_t items, Pace& pace,
                  const SurveyObserver& observer) {
  return Surveyor(arena, population, items, pace, observer).run();
}

}  // namespace jagbench::advise

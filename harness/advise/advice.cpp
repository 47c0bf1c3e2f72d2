#include "harness/advise/advice.h"

#include <cmath>

#include "harness/advise/standings.h"
#include "harness/text/json.h"
#include "impl/core/named.h"

namespace jagbench::advise {
namespace {

/// One short trial at another fill must show this lead to count as a win.
constexpr double kClearWin = 1.1;

bool works_on_lists(const std::string& backend) {
  return backend.ends_with("loop") || backend.ends_with("foreach");
}

bool packs(const Standing& standing) {
  return !works_on_lists(standing.name) && !standing.name.ends_with("padded") &&
         !standing.name.ends_with("bucketed");
}

/// Where a ratio of times reaches `target`, if it is a power of the fill between the two points.
double fill_at_ratio(double target, double fill, double ratio, double other_fill,
                     double other_ratio) {
  const double way =
      ratio > other_ratio ? std::log(target / ratio) / std::log(other_ratio / ratio) : 0;
  return fill * std::pow(other_fill / fill, std::clamp(way, 0.0, 1.0));
}

class Adviser {
 public:
  Adviser(const Survey& survey, const std::string& baseline)
      : survey_(survey), standings_(standings_in(survey.random.trials, survey.candidates)) {
    std::vector<Effort> efforts;
    for (const Trial& trial : survey.random.trials) {
      efforts.push_back(trial.whole);
      downsized_ = downsized_ || trial.downsized;
    }
    whole_ = mean_of(efforts);
    std::ranges::stable_sort(standings_, {}, &Standing::measured_ns);
    const auto first_that_fits =
        std::ranges::find_if(standings_, [&](const Standing& each) { return fits(each); });
    choice_ = first_that_fits != standings_.end()
                  ? &*first_that_fits
                  : &*std::ranges::min_element(standings_, {},
                                               [&](const Standing& each) { return bytes(each); });
    baseline_ = find_named(standings_, baseline);
  }

  Json advice() const {
    Json candidates = Json::array();
    for (const Standing& standing : standings_) {
      candidates.push_back(candidate(standing));
    }
    return {{"backend", choice_->name},
            {"ties", rivals_ranked(Rank::tied)},
            {"undecided", rivals_ranked(Rank::undecided)},
            {"over_baseline", over_baseline()},
            {"extrapolated", downsized_},
            {"noise", noise_in(survey_.random.trials)},
            {"candidates", candidates},
            {"end_to_end", end_to_end()},
            {"packing", packing()},
            {"epoch", epoch()},
            {"flips", flips()}};
  }

 private:
  double bytes(const Standing& standing) const {
    double sum = 0;
    for (const Trial& trial : survey_.random.trials) sum += trial.whole_bytes.at(standing.name);
    return sum / std::ssize(survey_.random.trials);
  }

  bool fits(const Standing& standing) const {
    return std::ranges::all_of(survey_.random.trials, [&](const Trial& trial) {
      return trial.whole_bytes.at(standing.name) <= static_cast<double>(survey_.memory_limit);
    });
  }

  bool is_rival(const Standing& standing) const {
    return standing.name == choice_->name || fits(*find_named(standings_, standing.name));
  }

  Json rivals_ranked(Rank rank) const {
    Json names = Json::array();
    for (const Standing& standing : standings_) {
      if (&standing != choice_ && is_rival(standing) && rank_against(*choice_, standing) == rank)
        names.push_back(standing.name);
    }
    return names;
  }

  Json candidate(const Standing& standing) const {
    const Capacity& capacity =
        std::ranges::find(survey_.candidates, standing.name, &Candidate::backend)->capacity;
    return {{"backend", standing.name},
            {"time_ns", downsized_ ? standing.ns_for(whole_) : standing.measured_ns},
            {"peak_bytes", std::llround(bytes(standing))},
            {"measured_time_ns", standing.measured_ns},
            {"measured_peak_bytes", std::llround(standing.measured_bytes)},
            {"fits", fits(standing)},
            {"largest_batch", capacity.typical},
            {"largest_worst_batch", capacity.worst}};
  }

  Json over_baseline() const {
    if (baseline_ == nullptr) return nullptr;
    const Estimate speedup = speedup_over(*choice_, *baseline_);
    return {{"speedup", speedup.median},
            {"low", speedup.low},
            {"high", speedup.high},
            {"memory_ratio", bytes(*baseline_) / bytes(*choice_)}};
  }

  std::vector<Standing> converting() const {
    if (!survey_.end_to_end) return {};
    return standings_in({*survey_.end_to_end}, survey_.candidates);
  }

  /// The conversion grows with the rows, and the op with its own effort.
  double whole_end_to_end_ns(const Standing& converted) const {
    const Trial& trial = *survey_.end_to_end;
    const Standing& alone = *find_named(standings_, converted.name);
    const double growth = trial.whole.rows / trial.timed.rows;
    const double op_growth = alone.ns_for(trial.whole) - growth * alone.ns_for(trial.timed);
    return growth * converted.measured_ns + std::max(op_growth, 0.0);
  }

  Json end_to_end() const {
    const std::vector<Standing> converted = converting();
    const Standing* choice = find_named(converted, choice_->name);
    if (choice == nullptr) return nullptr;
    const Standing* best = choice;
    for (const Standing& other : converted) {
      if (is_rival(other) && whole_end_to_end_ns(other) < whole_end_to_end_ns(*best)) best = &other;
    }
    const double lag = whole_end_to_end_ns(*choice) / whole_end_to_end_ns(*best);
    const Standing* baseline = baseline_ ? find_named(converted, baseline_->name) : nullptr;
    const Rank rank = lag <= kTieRatio ? Rank::tied : rank_against(*best, *choice);
    return {{"survives", rank != Rank::slower},
            {"undecided", rank == Rank::undecided},
            {"fastest", best->name},
            {"lead", lag},
            {"speedup", baseline == nullptr
                            ? Json()
                            : Json(whole_end_to_end_ns(*baseline) / whole_end_to_end_ns(*choice))}};
  }

  /// The fastest way that packs, against the fastest that takes the list as it is.
  Json packing() const {
    const std::vector<Standing> converted = converting();
    const auto fastest = [&](const auto& is_one) -> const Standing* {
      const auto found = std::ranges::find_if(standings_, [&](const Standing& standing) {
        return is_one(standing) && find_named(converted, standing.name) != nullptr;
      });
      return found != standings_.end() ? &*found : nullptr;
    };
    const Standing* packed = fastest(packs);
    const Standing* rival = fastest([](const Standing& each) { return works_on_lists(each.name); });
    if (rival == nullptr) rival = fastest(std::not_fn(packs));
    if (packed == nullptr || rival == nullptr) return nullptr;

    const Effort& batch = survey_.end_to_end->whole;
    const double packed_ns = whole_end_to_end_ns(*find_named(converted, packed->name));
    const double rival_ns = whole_end_to_end_ns(*find_named(converted, rival->name));
    const double gain = rival->ns_for(batch) - packed->ns_for(batch);
    Json ops;
    const Rank rank = rank_against(*packed, *rival);
    if (gain > 0 && rank == Rank::slower) {
      ops = std::llround(1 + std::ceil(std::max(packed_ns - rival_ns, 0.0) / gain));
    } else if (kClearWin * packed_ns < rival_ns && rank_against(*rival, *packed) != Rank::slower) {
      // One allocation for the outputs can save more than packing costs.
      ops = 1;
    }
    return {{"backend", packed->name},
            {"against", rival->name},
            {"pays_after_ops", ops},
            {"undecided", ops.is_null() && rank == Rank::undecided}};
  }

  /// Sorted batches are timed later, when the machine may have drifted, and perhaps cut otherwise.
  /// A backend that computes no padding has the same work in either order, which gives the scale.
  double sorted_correction(const std::vector<Standing>& sorted) const {
    for (const Standing& random : standings_) {
      const Standing* same = find_named(sorted, random.name);
      if (same != nullptr && random.padded_share < 0.01)
        return random.ns_an_effort / same->ns_an_effort;
    }
    return 1;
  }

  Json epoch() const {
    const std::vector<Standing> sorted = standings_in(survey_.sorted.trials, survey_.candidates);
    if (find_named(sorted, choice_->name) == nullptr) return nullptr;
    const double correction = sorted_correction(sorted);
    Json times = Json::array();
    for (const Standing& random : standings_) {
      const Standing* same = find_named(sorted, random.name);
      if (same == nullptr) continue;
      times.push_back({{"backend", random.name},
                       {"random_ns", survey_.batches_an_epoch * random.ns_for(survey_.random.mean)},
                       {"sorted_ns", survey_.batches_an_epoch * correction *
                                         same->ns_for(survey_.sorted.mean)}});
    }
    return times;
  }

  /// Towards each other fill that was tried: the rival that wins there, or else the
  /// baseline catching up.
  Json flips() const {
    const bool stay = baseline_ != nullptr && fits(*baseline_) &&
                      rank_against(*choice_, *baseline_) == Rank::tied;
    const Standing& holder = stay ? *baseline_ : *choice_;
    const double fill = mean_fill(survey_.random.trials);
    Json flips = Json::array();
    for (const Trial& trial : survey_.other_fills) {
      const std::vector<Standing> there = standings_in({trial}, survey_.candidates);
      const Standing* held = find_named(there, holder.name);
      if (held == nullptr) continue;
      Json flip{{"tried_fill", trial.fill},
                {"fill", nullptr},
                {"backend", nullptr},
                {"wins", false},
                {"undecided", false}};
      const auto note = [&](const Standing& rival, double target, bool wins) {
        const double here = find_named(standings_, rival.name)->measured_ns / holder.measured_ns;
        flip.update({{"fill", fill_at_ratio(target, fill, here, trial.fill,
                                            rival.measured_ns / held->measured_ns)},
                     {"backend", rival.name},
                     {"wins", wins}});
      };
      const Standing& best = *std::ranges::min_element(there, {}, &Standing::measured_ns);
      const Standing* baseline = baseline_ && !stay ? find_named(there, baseline_->name) : nullptr;
      const Rank of_holder =
          held->measured_ns > kClearWin * best.measured_ns ? rank_against(best, *held) : Rank::tied;
      const Rank of_baseline =
          baseline != nullptr && baseline != held ? rank_against(*held, *baseline) : Rank::slower;
      if (of_holder == Rank::slower) {
        note(best, 1 / kTieRatio, true);
      } else if (of_baseline == Rank::tied) {
        note(*baseline, kTieRatio, false);
      } else {
        flip["undecided"] = of_holder == Rank::undecided || of_baseline == Rank::undecided;
      }
      flips.push_back(std::move(flip));
    }
    return flips;
  }

  const Survey& survey_;
  /// The fastest first.
  std::vector<Standing> standings_;
  Effort whole_;
  bool downsized_ = false;
  const Standing* choice_;
  const Standing* baseline_;
};

}  // namespace

Json advice_from(const Survey& survey, const std::string& baseline) {
  return Adviser(survey, baseline).advice();
}

}  // namespace jagbench::advise

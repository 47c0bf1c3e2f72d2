#include <fmt/format.h>
#include <algorithm>
#include <set>
#include <vector>

#include "harness/cli/advice_output.h"
#include "harness/cli/table.h"
#include "harness/model/text/numbers.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

using advise::Advice;

/// "a, b and c".
std::string in_words(const std::vector<std::string>& names) {
  std::string text;
  for (size_t i = 0; i < names.size(); ++i)
    text += (i == 0 ? "" : i + 1 < names.size() ? ", " : " and ") + names[i];
  return text;
}

std::string times_more(double ratio, const char* more, const char* less) {
  return fmt::format("{} times {}", format_number(std::max(ratio, 1 / ratio)),
                     ratio >= 1 ? more : less);
}

std::string long_duration(double nanoseconds) {
  const double minutes = nanoseconds / 60e9;
  if (minutes < 2) return format_duration(nanoseconds);
  return minutes < 120 ? format_number(minutes) + " min" : format_number(minutes / 60) + " h";
}

std::string bytes_text(int64_t bytes) { return format_bytes(static_cast<double>(bytes)); }

std::string epoch_text(const Advice::Plan& plan) {
  return (plan.extrapolated ? "~" : "") + long_duration(plan.epoch_ns);
}

std::string size_text(const Advice& advice, const Advice::Plan& plan) {
  if (plan.batch) return fmt::format("{} item{}", *plan.batch, *plan.batch == 1 ? "" : "s");
  return fmt::format("{} {}", plan.tokens.value(), advice.measured.unit);
}

class AdviceWriter {
 public:
  explicit AdviceWriter(const Advice& advice)
      : advice_(advice), measured_(advice.measured), baseline_(advice.baseline_plan) {}

  std::string text() const {
    std::string text = verdict() + "\n\n" + table() + '\n';
    for (const std::string& line :
         {legend(), unconfirmed(), oversize(), left_out(), method(), overrun(), noise()}) {
      if (!line.empty()) text += line + '\n';
    }
    return text;
  }

 private:
  std::string plan_text(const Advice::Plan& plan) const {
    return fmt::format("{} on {}", printable(plan.backend), batches_in_words(advice_, plan));
  }

  std::string verdict() const {
    if (!advice_.plan) {
      std::string text = fmt::format("No plan fits in {}.", bytes_text(advice_.max_memory));
      if (advice_.plans.empty()) return text;
      const Advice::Plan& least =
          *std::ranges::min_element(advice_.plans, {}, &Advice::Plan::worst_peak_bytes);
      return fmt::format("{} The smallest is {}, which needs {}.", text, plan_text(least),
                         bytes_text(least.worst_peak_bytes));
    }
    const Advice::Plan& plan = *advice_.plan;
    std::string text = advice_.decided ? fmt::format("Use {}.", plan_text(plan))
                                       : fmt::format(
                                             "The budget was too small to decide, and --budget "
                                             "{:.0f} should be enough. The best so far is {}.",
                                             advice_.needed_seconds.value(), plan_text(plan));
    text += fmt::format("\nAn epoch takes {} ({} to {})", epoch_text(plan),
                        long_duration(plan.low_ns), long_duration(plan.high_ns));
    if (!baseline_ || plan == *baseline_) return text + '.';
    if (baseline_->rank != Rank::slower)
      return fmt::format("{}, which is not measurably faster than {}.", text,
                         plan_text(*baseline_));
    return fmt::format("{}, which is {}{} than {}{}.", text, baseline_->extrapolated ? "~" : "",
                       times_more(baseline_->epoch_ns / plan.epoch_ns, "faster", "slower"),
                       plan_text(*baseline_),
                       baseline_->fits ? ""
                                       : fmt::format(", whose worst batch does not fit in {}",
                                                     bytes_text(advice_.max_memory)));
  }

  /// The best of each backend and of each sampler, and the baseline.
  std::vector<Advice::Plan> shown() const {
    std::vector<Advice::Plan> plans;
    std::set<std::string> backends;
    std::set<Sampler> samplers;
    for (const Advice::Plan& plan : advice_.plans) {
      const bool has_new_backend = backends.insert(plan.backend).second;
      if (samplers.insert(plan.sampler).second || has_new_backend || plan == baseline_)
        plans.push_back(plan);
    }
    if (baseline_ && std::ranges::count(plans, *baseline_) == 0) plans.push_back(*baseline_);
    return plans;
  }

  std::string table() const {
    Table table({"backend", "sampler", "size", "fill", "epoch", "", "speed-up", "worst peak", ""},
                "llrrrlrrl");
    for (const Advice::Plan& plan : shown()) {
      table.add({plan.backend, name_of(plan.sampler), size_text(advice_, plan),
                 fmt::format("{:.2f}", plan.fill), epoch_text(plan),
                 plan.rank == Rank::tied        ? "*"
                 : plan.rank == Rank::undecided ? "?"
                                                : "",
                 baseline_ ? format_number(baseline_->epoch_ns / plan.epoch_ns) + 'x' : "",
                 bytes_text(plan.worst_peak_bytes), plan.fits ? "" : "does not fit"});
    }
    return table.text();
  }

  std::string legend() const {
    const std::vector<Advice::Plan> plans = shown();
    const auto any_is = [&](Rank rank) {
      return std::ranges::count(plans, rank, &Advice::Plan::rank) > 0;
    };
    std::string text = "The table has the best plan of each backend and of each sampler.";
    if (any_is(Rank::tied)) text += " * is within 5% of the first.";
    if (any_is(Rank::undecided)) text += " ? could not be told from it.";
    if (std::ranges::any_of(plans, &Advice::Plan::extrapolated))
      text += " ~ is extrapolated from smaller batches.";
    return text;
  }

  std::string unconfirmed() const {
    if (advice_.confirmed) return "";
    return "Not confirmed: there was no time to run the first plan's largest batch. Its results "
           "there are unchecked, and its peak may be far off.";
  }

  std::string overrun() const {
    if (measured_.seconds < measured_.budget + 1) return "";
    return fmt::format(
        "That is over the budget of {:g} s. Each backend is loaded, checked and timed once, "
        "however long that takes.",
        measured_.budget);
  }

  std::string oversize() const {
    const int64_t items = advice_.oversize_items;
    if (items == 0) return "";
    return fmt::format(
        "Over the budget: {} {} larger than {}, and {} a batch of its own. Nothing is dropped or "
        "cut.",
        items, items == 1 ? "item is" : "items are", size_text(advice_, advice_.plan.value()),
        items == 1 ? "gets" : "each gets");
  }

  std::string left_out() const {
    std::string text;
    for (const auto& cell : advice_.rejected) {
      text += fmt::format("{}Left out: {} ({}): {}", text.empty() ? "" : "\n", cell.backend,
                          name_of(cell.status), indented(cell.reason));
    }
    return text;
  }

  std::string op_and_sizes() const {
    std::string text = measured_.op.value();
    if (measured_.follows_dim) text += fmt::format(", dim {}", measured_.dim.value());
    for (const auto& [name, size] : measured_.shape) text += fmt::format(", {} {}", name, size);
    return text;
  }

  std::string method() const {
    const std::string subject = measured_.model ? *measured_.model : op_and_sizes();
    const int threads = measured_.threads;
    const auto& error = advice_.cost_model.error;
    return fmt::format(
        "Measured: {}, {}, {}, on {}{}, with kernels from {}, for the {} items of {}{}, in {:.0f} "
        "s.\n"
        "Epochs are end to end, from a cost model of {} timed batches{}.",
        printable(subject), name_of(measured_.pass), name_of(measured_.dtype),
        name_of(measured_.device),
        measured_.device == Device::cpu
            ? fmt::format(" ({} thread{})", threads, threads > 1 ? "s" : "")
            : "",
        printable(in_words(measured_.kernels)), measured_.items, printable(measured_.sizes),
        advice_.ranks > 1 ? fmt::format(" over {} ranks", advice_.ranks) : "", measured_.seconds,
        advice_.cost_model.batches,
        error ? fmt::format(". On batches that it had not seen, it was typically off by {:.0f}%",
                            100 * *error)
              : ", which there was no time to test on others");
  }

  std::string noise() const {
    constexpr double kMostUsualNoise = 1.6;
    if (advice_.noise <= kMostUsualNoise) return "";
    return fmt::format("The machine was busy: the same call's time varied {} times.",
                       format_number(advice_.noise));
  }

  const Advice& advice_;
  const Advice::Circumstances& measured_;
  const std::optional<Advice::Plan>& baseline_;
};

}  // namespace

std::string batches_in_words(const Advice& advice, const Advice::Plan& plan) {
  return fmt::format("{} batches of {}", name_of(plan.sampler), size_text(advice, plan));
}

std::string advice_text(const Advice& advice) { return AdviceWriter(advice).text(); }

}  // namespace jagbench

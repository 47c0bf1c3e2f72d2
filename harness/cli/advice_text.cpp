#include "harness/cli/commands.h"

#include <algorithm>
#include <utility>

#include "harness/cli/table.h"
#include "harness/model/text/numbers.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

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

class AdviceWriter {
 public:
  explicit AdviceWriter(const Json& advice)
      : advice_(advice),
        measured_(advice["measured"]),
        choice_(advice["backend"]),
        baseline_(advice["baseline"]),
        extrapolated_(advice["extrapolated"]) {}

  std::string text() const {
    std::string text = verdict() + warnings() + "\n\n" + table() + '\n';
    for (const std::string& line :
         {conversion(), buckets(), sorting(), fill(), memory(), left_out(), what_was_measured()}) {
      if (!line.empty()) text += line + '\n';
    }
    if (text.find('~') != std::string::npos)
      text += "Figures marked ~ are extrapolated, not measured.\n";
    return text;
  }

 private:
  static const Json* entry_for(const Json& entries, const std::string& backend) {
    const auto found = std::find_if(entries.begin(), entries.end(),
                                    [&](const Json& entry) { return entry["backend"] == backend; });
    return found != entries.end() ? &*found : nullptr;
  }

  std::string not_measured(const char* topic) const {
    return measured_["out_of_time"] == true
               ? fmt::format("{}: not measured, for want of time. Raise --budget.", topic)
               : "";
  }

  std::string verdict() const {
    std::vector<std::string> ties = advice_["ties"];
    std::vector<std::string> undecided = advice_["undecided"];
    const Json& over = advice_["over_baseline"];
    const Json& candidates = advice_["candidates"];
    std::string text = fmt::format("Use {}.", choice_);
    if (entry_for(candidates, choice_)->at("fits") == false) {
      return fmt::format("No strategy fits a batch of {} in {}. The smallest is {}.",
                         dump(measured_["batch"]), format_bytes(advice_["max_memory"]), choice_);
    }
    const bool may_stay = std::erase(ties, baseline_) > 0;
    if (may_stay) {
      text = fmt::format("It is a tie: {} is within noise of {} (a speed-up of {} to {}).", choice_,
                         baseline_, format_number(over["low"]), format_number(over["high"]));
    } else if (std::erase(undecided, baseline_) > 0) {
      text = fmt::format(
          "It is undecided: the times are too noisy to tell {} from {} (a speed-up of {} to {}).",
          choice_, baseline_, format_number(over["low"]), format_number(over["high"]));
    } else if (choice_ == baseline_) {
      text = fmt::format("Stay with {}: nothing that fits {} faster.", choice_,
                         undecided.empty() ? "is" : "was shown to be");
    } else if (!over.is_null()) {
      text = fmt::format("Use {}: {} than {} (a speed-up of {} to {}), and {}.", choice_,
                         times_more(over["speedup"], "faster", "slower"), baseline_,
                         format_number(over["low"]), format_number(over["high"]),
                         times_more(over["memory_ratio"], "smaller", "larger"));
    }
    if (!ties.empty())
      text += fmt::format(" {} {} with it.", in_words(ties), ties.size() > 1 ? "tie" : "ties");
    if (!undecided.empty())
      text += fmt::format(" Whether it beats {} is undecided.", in_words(undecided));
    if (may_stay || choice_ == baseline_) text += memory_to_gain();
    if (candidates[0]["backend"] != choice_)
      text += fmt::format(" {} is faster, but does not fit.", string_of(candidates[0]["backend"]));
    return text;
  }

  /// Where time gives no reason to leave the baseline.
  std::string memory_to_gain() const {
    constexpr double kWorthSaving = 1.1;
    const auto bytes = [&](const std::string& backend) {
      return entry_for(advice_["candidates"], backend)->at("peak_bytes").get<double>();
    };
    std::string smallest = choice_;
    for (const Json& tie : advice_["ties"]) {
      if (bytes(tie) < bytes(smallest)) smallest = string_of(tie);
    }
    const double saving = bytes(baseline_) / bytes(smallest);
    if (saving < kWorthSaving) return choice_ == baseline_ ? "" : " Stay with " + baseline_ + '.';
    return fmt::format(" Change only to save memory: {} is {} times smaller.", smallest,
                       format_number(saving));
  }

  std::string warnings() const {
    constexpr double kMostUsualNoise = 1.6;
    std::string text;
    if (measured_["cut_too_far"] == true) {
      text += fmt::format(
          "\nDo not rely on this: the items were cut so short that mostly overhead was timed. "
          "Raise {}.",
          measured_["cut_for"] == "memory" ? "--max-memory" : "--budget");
    }
    if (advice_["noise"] <= kMostUsualNoise) return text;
    return text + fmt::format(
                      "\nThe machine was busy: the same call's time varied {} times. Ask again "
                      "when it is idle.",
                      format_number(advice_["noise"]));
  }

  std::string table() const {
    std::vector<std::string> header{"backend", "measured time", "measured peak"};
    if (extrapolated_) header.insert(header.end(), {"~full time", "~full peak"});
    header.insert(header.end(), {"largest batch", "at worst"});
    Table table(header, 'l' + std::string(header.size() - 1, 'r'));
    const auto items = [&](const Json& count) {
      return dump(count) + (count == advice_["most_items_sized"] ? "+" : "");
    };
    for (const Json& each : advice_["candidates"]) {
      std::vector<std::string> row{each["backend"], format_duration(each["measured_time_ns"]),
                                   format_bytes(each["measured_peak_bytes"])};
      if (extrapolated_)
        row.insert(row.end(), {long_duration(each["time_ns"]), format_bytes(each["peak_bytes"])});
      row.insert(row.end(), {items(each["largest_batch"]), items(each["largest_worst_batch"])});
      table.add(std::move(row));
    }
    return table.text();
  }

  std::string conversion() const {
    const Json& whole = advice_["end_to_end"];
    if (whole.is_null()) return not_measured("Conversion");
    const char* about = extrapolated_ ? "~" : "";
    std::string text = "Conversion: from a list of tensors and back, ";
    if (whole["survives"] == false) {
      text += fmt::format("{} is {}{} times faster than {}.", string_of(whole["fastest"]), about,
                          format_number(whole["lead"]), choice_);
    } else if (whole["undecided"] == true) {
      text +=
          fmt::format("it is undecided whether {} beats {}.", string_of(whole["fastest"]), choice_);
    } else if (whole["speedup"].is_null() || choice_ == baseline_) {
      text += fmt::format("nothing beats {}.", choice_);
    } else {
      text += fmt::format("nothing beats {}, which is {}{} than {}.", choice_, about,
                          times_more(whole["speedup"], "faster", "slower"), baseline_);
    }
    const Json& packing = advice_["packing"];
    if (packing.is_null()) return text;
    const Json& ops = packing["pays_after_ops"];
    const std::string& rival = string_of(packing["against"]);
    if (ops.is_null() && whole["survives"] == false && whole["fastest"] == packing["backend"])
      return text;
    text += fmt::format(" Packing for {} ", string_of(packing["backend"]));
    if (packing["undecided"] == true)
      return text + fmt::format("may or may not pay: against {} it is undecided.", rival);
    if (ops.is_null()) return text + fmt::format("never pays: {} keeps up without it.", rival);
    if (ops == 1) return text + fmt::format("beats {} from the first op.", rival);
    return text + fmt::format("beats {} after {}{} such ops.", rival, about, dump(ops));
  }

  std::string buckets() const {
    const Json& buckets = advice_["buckets"];
    std::vector<std::string> sizes;
    for (const Json& size : buckets["boundaries"])
      sizes.push_back(size.is_array() ? dump(size[0]) + 'x' + dump(size[1]) : dump(size));
    const bool images = buckets["boundaries"][0].is_array();
    return fmt::format("Buckets: pad to {}{}, and {:.0f}% of the {} is useful.", in_words(sizes),
                       images ? " (height by width)" : "", 100 * buckets["work_fill"].get<double>(),
                       images ? "memory" : "work");
  }

  std::string sorting() const {
    const Json& epoch = advice_["epoch"];
    if (epoch.is_null()) return not_measured("Sorting");
    std::string text = fmt::format("Sorting: an epoch of {} items", dump(measured_["items"]));
    const auto times = [&](const std::string& backend) {
      const Json& entry = *entry_for(epoch, backend);
      return fmt::format("with {} takes ~{} in random batches and ~{} in sorted ones", backend,
                         long_duration(entry["random_ns"]), long_duration(entry["sorted_ns"]));
    };
    text += ' ' + times(choice_);
    if (choice_ != baseline_ && entry_for(epoch, baseline_) != nullptr)
      text += ", and " + times(baseline_);
    return text + '.';
  }

  std::string fill() const {
    if (advice_["flips"].empty()) return not_measured("Fill");
    const double own = measured_["fill"];
    std::string text = fmt::format("Fill: yours is {:.2g}.", own);
    const char* subject = "The answer";
    for (const Json& flip : advice_["flips"]) {
      const bool up = flip["tried_fill"] > own;
      if (flip["undecided"] == true) {
        text += fmt::format(" At {:.2g} it is undecided.", flip["tried_fill"].get<double>());
      } else if (flip["backend"].is_null()) {
        text += fmt::format(" {} holds {} to {:.2g}.", std::exchange(subject, "It"),
                            up ? "up" : "down", flip["tried_fill"].get<double>());
      } else {
        const double at = flip["fill"];
        text += fmt::format(" {} ~{:.2g}, {} {}.",
                            at > 0.995 ? "At"
                            : up       ? "Above"
                                       : "Below",
                            at, string_of(flip["backend"]),
                            flip["wins"] == true ? "wins" : "catches up");
      }
    }
    return text;
  }

  std::string memory() const {
    const Json& chosen = *entry_for(advice_["candidates"], choice_);
    std::string text = fmt::format(
        "Memory: the largest batches are for this op alone in {}; the worst has all your largest "
        "items.",
        format_bytes(advice_["max_memory"]));
    if (chosen["largest_batch"] == advice_["most_items_sized"])
      text += " At + the search ended, with memory to spare.";
    if (chosen["fits"] == true && chosen["largest_worst_batch"] < measured_["batch"])
      text += fmt::format(" The worst batch of {} does not fit with {}.", dump(measured_["batch"]),
                          choice_);
    return text;
  }

  std::string left_out() const {
    std::string text;
    for (const Json& cell : advice_["rejected"]) {
      text += fmt::format("{}Left out: {} ({}): {}", text.empty() ? "" : "\n",
                          string_of(cell["backend"]), string_of(cell["status"]),
                          indented(string_of(cell["reason"])));
    }
    return text;
  }

  std::string what_was_measured() const {
    const int64_t batches = measured_["batches"];
    const int threads = measured_["threads"];
    std::string text = fmt::format(
        "Measured: {}, {}, {}, dim {}, on {}{}, with {}: {} batch{} of {} from {}, in {:.0f} s.",
        string_of(measured_["op"]), string_of(measured_["pass"]), string_of(measured_["dtype"]),
        dump(measured_["dim"]), string_of(measured_["device"]),
        measured_["device"] == "cpu"
            ? fmt::format(" ({} thread{})", threads, threads > 1 ? "s" : "")
            : "",
        "kernels from " + printable(in_words(measured_["kernels"])), batches,
        batches > 1 ? "es" : "", dump(measured_["batch"]), printable(string_of(measured_["sizes"])),
        measured_["seconds"].get<double>());
    if (extrapolated_) {
      std::vector<std::string> cuts;
      if (measured_["timed_batch"] != measured_["batch"])
        cuts.push_back(dump(measured_["timed_batch"]) + " items");
      const double scale = measured_["timed_scale"];
      if (scale < 1) cuts.push_back(format_number(100 * scale) + "% of each item's size");
      text += fmt::format(" To fit {}, each was cut to {}.",
                          measured_["cut_for"] == "memory" ? "in memory" : "the budget",
                          in_words(cuts));
    }
    return text;
  }

  const Json& advice_;
  const Json& measured_;
  std::string choice_;
  std::string baseline_;
  bool extrapolated_;
};

}  // namespace

std::string advice_text(const Json& advice) { return AdviceWriter(advice).text(); }

}  // namespace jagbench

#include "harness/cli/sweep_table.h"

#include <map>
#include <set>

#include "harness/cli/axis_labels.h"
#include "harness/cli/table.h"
#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/analysis/statistics.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr size_t kMostProblemsInDetail = 8;

using Names = std::vector<std::string>;

bool is_ok(const Json& cell) { return cell.at("status") == "ok"; }

/// A stored cell without a grade was held to the tight bound.
bool is_ordinary(const Json& cell) {
  return is_ok(cell) && cell.value("accuracy", Json()) == "ordinary";
}

/// Of an ok cell's output. In older runs only the oracle compared anything.
double uncompared_share(const Json& cell) {
  for (const char* key : {"compared_share", "checked_share"}) {
    if (const Json share = cell.value(key, Json()); share.is_number())
      return 1 - share.get<double>();
  }
  return 0;
}

Estimate time_of(const Json& cell) {
  return {cell.at("time_ns"), cell.at("time_low_ns"), cell.at("time_high_ns")};
}

/// The cells of one problem. Only those that are ok are ever compared.
class Backends {
 public:
  void add(const Json& cell) {
    cells_.push_back(&cell);
    if (is_ok(cell) && (fastest_ == nullptr || cell.at("time_ns") < fastest_->at("time_ns"))) {
      fastest_ = &cell;
    }
  }

  const std::vector<const Json*>& cells() const { return cells_; }
  const Json& axes() const { return *cells_.front(); }
  const Json* fastest() const { return fastest_; }
  const Json* find(const std::string& backend) const {
    const auto found = std::ranges::find_if(
        cells_, [&](const Json* cell) { return cell->at("backend") == backend; });
    return found != cells_.end() ? *found : nullptr;
  }

  std::string time_text(const Json& cell) const {
    if (!is_ok(cell)) return string_of(cell.at("status")) + "  ";
    const Rank own = rank(cell);
    return format_duration(cell.at("time_ns")) + (own == Rank::tied        ? " *"
                                                  : own == Rank::undecided ? " ?"
                                                                           : "  ");
  }

  bool is_undecided() const {
    return std::ranges::any_of(
        cells_, [&](const Json* cell) { return is_ok(*cell) && rank(*cell) == Rank::undecided; });
  }

  /// How many times `key` of the baseline is that of `cell`.
  std::string gain(const Json* cell, const std::string& baseline, const char* key) const {
    const Json* base = find(baseline);
    if (cell == nullptr || base == nullptr || !is_ok(*base) || !(cell->at(key) > 0)) return "-";
    return format_number(base->at(key).get<double>() / cell->at(key).get<double>()) + 'x';
  }

 private:
  Rank rank(const Json& cell) const {
    return rank_of(fastest_->at("samples_ns"), cell.at("samples_ns"));
  }

  std::vector<const Json*> cells_;
  const Json* fastest_ = nullptr;
};

std::vector<Backends> by_problem(const std::vector<Json>& records) {
  std::vector<Backends> problems;
  std::map<std::string, size_t> positions;
  for (const Json& record : records) {
    const auto [position, is_new] = positions.try_emplace(record.at("problem"), problems.size());
    if (is_new) problems.emplace_back();
    problems[position->second].add(record);
  }
  return problems;
}

std::string title_of(const Json& axes, const Names& further) {
  std::string title = fmt::format("{} on {}: ", plain(axes.at("op")), plain(axes.at("sizes")));
  if (!axes.at("rows").is_null()) {
    title += fmt::format("{} items, {} {}, ", plain(axes.at("items")), plain(axes.at("rows")),
                         plain(axes.at("unit")));
  }
  const std::string runner = axes.at("device") == "cpu"
                                 ? "threads " + plain(axes.at("threads"))
                                 : fmt::format("{}, {} L2, {} launch", plain(axes.at("device")),
                                               plain(axes.at("l2")), plain(axes.at("launch")));
  title += fmt::format("fill {}, dim {}, {}, {}, {} timing", fill_text(axes), plain(axes.at("dim")),
                       plain(axes.at("dtype")), runner, plain(axes.at("timing")));
  for (const std::string& axis : further) {
    if (!axes.at(axis).is_null()) title += fmt::format(", {} {}", axis, plain(axes.at(axis)));
  }
  return printable(title);
}

/// For example "softmax on lognormal at fill 0.5, dim 64".
std::string place_of(const Json& cell, const Names& axes) {
  const std::string fill = fill_text(cell);
  std::string place = fmt::format("{} on {}{}", plain(cell.at("op")), plain(cell.at("sizes")),
                                  fill == "-" ? "" : " at fill " + fill);
  for (const std::string& axis : axes) {
    if (!cell.at(axis).is_null()) place += fmt::format(", {} {}", axis, plain(cell.at(axis)));
  }
  return place;
}

std::string accuracy_text(const Json& cell) {
  const char* grade = is_ordinary(cell) ? "ordinary" : "tight";
  const Json error = cell.value("error_ulps", Json());
  if (error == 0) return fmt::format("{}, exact", grade);
  return error.is_number() ? fmt::format("{}, {} ulp", grade, format_number(error)) : grade;
}

std::string detailed(const Backends& problem, const std::string& baseline) {
  Names header{
      "backend", "time  ",  "95% interval", "speed-up", plain(problem.axes().at("unit")) + "/s",
      "GB/s",    "GFLOP/s", "peak",         "padding",  "launches"};
  const bool on_gpu = problem.axes().at("device") != "cpu";
  header.emplace_back(on_gpu ? "device time" : "of roofline");
  header.emplace_back("accuracy");
  Table table(header, 'l' + std::string(header.size() - 1, 'r'));
  std::string long_reasons;
  for (const Json* cell : problem.cells()) {
    const std::string& backend = string_of(cell->at("backend"));
    if (!is_ok(*cell)) {
      const std::string reason = plain(cell->at("reason"));
      table.add({backend, plain(cell->at("status")) + ": " + reason.substr(0, reason.find('\n'))});
      if (reason.find('\n') != std::string::npos)
        long_reasons += fmt::format("\n{}\n", indented(fmt::format("{}: {}", backend, reason)));
      continue;
    }
    const Estimate time = time_of(*cell);
    Names row{backend,
              problem.time_text(*cell),
              fmt::format("-{:.0f}% +{:.0f}%", 100 * (1 - time.low / time.median),
                          100 * (time.high / time.median - 1)),
              problem.gain(cell, baseline, "time_ns"),
              format_count(cell->at("rows_per_s")),
              format_number(cell->at("gb_per_s")),
              format_number(cell->at("gflop_per_s")),
              format_bytes(cell->at("peak_bytes")),
              cell->at("padding_bytes").is_null() ? plain(Json())
                                                  : format_bytes(cell->at("padding_bytes")),
              plain(cell->at("launches"))};
    const Json share = cell->value("roofline_share", Json());
    row.push_back(on_gpu            ? format_duration(cell->at("device_time_ns"))
                  : share.is_null() ? plain(share)
                                    : fmt::format("{:.0f}%", 100 * share.get<double>()));
    row.push_back(accuracy_text(*cell));
    table.add(row);
  }
  return table.text() + long_reasons;
}

std::string legend(const std::vector<Json>& records, const std::string& baseline,
                   const char* comparison) {
  const bool ran = std::ranges::any_of(
      records, [&](const Json& cell) { return cell.at("backend") == baseline && is_ok(cell); });
  if (std::ranges::none_of(records, is_ok)) return "No cell has a time.";
  return "* fastest, or tied with it. " +
         (ran ? fmt::format("{} {}.", comparison, baseline)
              : fmt::format("For speed-ups, --baseline can name a backend that ran; {} did not.",
                            baseline));
}

/// Why cells are not ok. A backend that lacks an op would say so for each of its problems.
class Reasons {
 public:
  void add(const std::string& place, const Json& cell) {
    const std::string text = fmt::format("{}: {}: {}", string_of(cell.at("backend")),
                                         plain(cell.at("status")), plain(cell.at("reason")));
    const auto [position, is_new] = positions_.try_emplace(text, entries_.size());
    if (is_new) entries_.push_back({place, text});
    if (!is_new) ++entries_[position->second].repeats;
  }

  std::string text() const {
    std::string all;
    for (const Entry& entry : entries_) {
      const std::string more =
          entry.repeats > 0 ? fmt::format(" (and {} more)", entry.repeats) : "";
      all += indented(fmt::format("{}{}, {}", entry.first_place, more, entry.text)) + '\n';
    }
    return all.empty() ? all : all + '\n';
  }

 private:
  struct Entry {
    std::string first_place;
    std::string text;
    size_t repeats = 0;
  };

  std::vector<Entry> entries_;
  std::map<std::string, size_t> positions_;
};

std::string compact(const std::vector<Json>& records, const std::vector<Backends>& problems,
                    const std::string& baseline) {
  const Names axes = varying(records, further_axes());
  Names backends;
  for (const Json& record : records) {
    const std::string& backend = string_of(record.at("backend"));
    if (std::ranges::count(backends, backend) == 0) backends.push_back(backend);
  }
  Names header{"op", "sizes", "fill"};
  header.insert(header.end(), axes.begin(), axes.end());
  for (const std::string& backend : backends) header.push_back(backend + "  ");
  header.insert(header.end(), {"faster", "smaller"});

  Table table(header, "ll" + std::string(header.size() - 2, 'r'));
  Reasons reasons;
  for (const Backends& problem : problems) {
    const Json& first = problem.axes();
    Names row{plain(first.at("op")), plain(first.at("sizes")), fill_text(first)};
    for (const std::string& axis : axes) row.push_back(plain(first.at(axis)));
    for (const std::string& backend : backends) {
      const Json* cell = problem.find(backend);
      if (cell == nullptr) {
        row.emplace_back();
        continue;
      }
      row.push_back((is_ordinary(*cell) ? "(o) " : "") + problem.time_text(*cell));
      if (!is_ok(*cell)) reasons.add(place_of(first, axes), *cell);
    }
    // Among noisy times the lowest is partly luck, so its gains would be flattered.
    const bool undecided = problem.is_undecided();
    row.push_back(undecided ? "undecided" : problem.gain(problem.fastest(), baseline, "time_ns"));
    row.push_back(undecided ? "-" : problem.gain(problem.fastest(), baseline, "peak_bytes"));
    table.add(row);
  }
  return fmt::format("{}\n{}{}", table.text(), reasons.text(),
                     legend(records, baseline, "The last two columns compare it with"));
}

std::string note_on_accuracy(const std::vector<Json>& records, const char* mark) {
  if (std::ranges::none_of(records, is_ordinary)) return "";
  return fmt::format(
      "\n{}ordinary: as accurate as the textbook formula with each step rounded to the dtype. The "
      "others are tight: they round once.",
      mark);
}

std::string caution_about_noise(const std::vector<Json>& records,
                                const std::vector<Backends>& problems) {
  std::string text;
  if (const auto undecided = std::ranges::count_if(problems, &Backends::is_undecided)) {
    text += fmt::format(
        "\n? undecided: too noisy to tell from the fastest, so {} of {} problems {} no winner. Try "
        "an idle machine, or a longer --min-time.",
        undecided, problems.size(), undecided == 1 ? "has" : "have");
  }
  const auto noisy = std::ranges::count_if(
      records, [](const Json& cell) { return is_ok(cell) && time_of(cell).is_noisy(); });
  if (noisy > 0)
    text += fmt::format("\nThe machine was noisy: {} of the intervals span more than 1.5 times.",
                        noisy);
  return text;
}

std::string caution_about_uncompared(const std::vector<Json>& records,
                                     const std::vector<Backends>& problems) {
  const Names axes = varying(records, further_axes());
  std::string lines;
  for (const Backends& problem : problems) {
    double most = 0;
    for (const Json* cell : problem.cells()) {
      if (is_ok(*cell)) most = std::max(most, uncompared_share(*cell));
    }
    if (most > 0)
      lines += fmt::format("\n  {}: {}%", printable(place_of(problem.axes(), axes)),
                           format_number(100 * most));
  }
  return lines.empty() ? lines : "\nThis much of the output could not be compared:" + lines;
}

}  // namespace

std::string sweep_table(std::vector<Json> records, const std::string& baseline) {
  keep_varying_params(records);
  const std::vector<Backends> problems = by_problem(records);
  const std::string cautions =
      caution_about_noise(records, problems) + caution_about_uncompared(records, problems);
  if (problems.size() > kMostProblemsInDetail)
    return compact(records, problems, baseline) + note_on_accuracy(records, "(o) ") + cautions;
  Names further = varying(records, {"pass", "layout", "params", "seed"});
  further.insert(further.begin(), {"heads", "kv_heads", "kv_sizes"});
  std::string text;
  for (const Backends& problem : problems) {
    text += fmt::format("{}\n{}\n", title_of(problem.axes(), further), detailed(problem, baseline));
  }
  return text + legend(records, baseline, "Speed-up is over") + note_on_accuracy(records, "") +
         cautions;
}

}  // namespace jagbench

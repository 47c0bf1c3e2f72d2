#include "harness/cli/commands.h"

#include <fmt/ranges.h>

#include <map>
#include <string>
#include <vector>
#include "harness/cli/axis_labels.h"
#include "harness/cli/table.h"
#include "harness/model/statistics.h"
#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/analysis/ranking.h"
#include "harness/supervisor/results/stored_run.h"
#include "harness/supervisor/workers/plugin_usage.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr size_t kMostProblemsInDetail = 8;

using Problems = std::vector<RankedProblem>;
using Results = std::vector<StoredResult>;

bool is_ordinary(const Result& cell) { return cell.measured.accuracy == Accuracy::ordinary; }

std::string time_text(const RankedProblem& problem, const Result& cell) {
  if (!cell.is_ok()) return name_of(cell.status) + "  ";
  const Rank rank = problem.rank(cell);
  return format_duration(cell.measured.time_ns) + (rank == Rank::tied        ? " *"
                                                   : rank == Rank::undecided ? " ?"
                                                                             : "  ");
}

/// How many times the baseline's figure is that of `cell`.
template <class Figure>
std::string gain_text(const Result* baseline, const Result* cell, Figure Measurement::*figure) {
  if (cell == nullptr || baseline == nullptr || !baseline->is_ok() || cell->measured.*figure == 0)
    return "-";
  return format_number(static_cast<double>(baseline->measured.*figure) /
                       static_cast<double>(cell->measured.*figure)) +
         'x';
}

/// For example ", dim 64, seed 2".
std::string values_text(const Result& cell, const std::vector<const Axis*>& axes,
                        const AxisLabels& labels) {
  std::string text;
  for (const Axis* axis : axes) {
    if (const Json value = labels.value(cell.axes, *axis); !value.is_null())
      text += fmt::format(", {} {}", axis->key, plain(value));
  }
  return text;
}

std::string title_of(const Result& cell, const AxisLabels& labels) {
  const Axes& axes = cell.axes;
  std::string title = fmt::format("{} on {}: ", axes.op, axes.sizes);
  if (cell.rows)
    title += fmt::format("{} items, {} {}, ", plain(cell.items), *cell.rows, cell.unit);
  const std::string runner = is_gpu(axes.device)
                                 ? fmt::format("{}, {} L2, {} launch", name_of(axes.device),
                                               plain(axes.l2), plain(axes.launch))
                                 : fmt::format("threads {}", axes.threads);
  title += fmt::format("fill {}, {}, {}, {}, {} timing", fill_text(cell),
                       cell.input_shapes.value_or(fmt::format("dim {}", axes.dim)),
                       name_of(axes.dtype), runner, name_of(axes.timing));
  std::vector<const Axis*> further;
  for (const Axis& axis : all_axes()) {
    if (axis.scope == Axis::Scope::some_ops) further.push_back(&axis);
  }
  for (const Axis* axis :
       labels.varying({&Axes::op, &Axes::sizes, &Axes::batch, &Axes::target_rows,
                       &Axes::target_fill, &Axes::dim, &Axes::dtype, &Axes::device, &Axes::threads,
                       &Axes::l2, &Axes::launch, &Axes::timing})) {
    if (axis->scope != Axis::Scope::some_ops) further.push_back(axis);
  }
  return printable(title + values_text(cell, further, labels));
}

/// For example "softmax on lognormal at fill 0.5, dim 64".
std::string place_of(const Result& cell, const AxisLabels& labels) {
  const std::string fill = fill_text(cell);
  return fmt::format("{} on {}{}{}", cell.axes.op, cell.axes.sizes,
                     fill == "-" ? "" : " at fill " + fill,
                     values_text(cell, labels.further(), labels));
}

std::string accuracy_text(const Measurement& measured) {
  const std::string& grade = name_of(measured.accuracy);
  if (!measured.error_ulps) return grade;
  return measured.error_ulps == 0
             ? grade + ", exact"
             : fmt::format("{}, {} ulp", grade, format_number(*measured.error_ulps));
}

std::string detailed(const RankedProblem& problem, const std::string& baseline) {
  const Names header{"backend",
                     "time  ",
                     "95% interval",
                     "speed-up",
                     problem.first().unit + "/s",
                     "GB/s",
                     "GFLOP/s",
                     "peak",
                     "padding",
                     "launches",
                     is_gpu(problem.first().axes.device) ? "device time" : "of roofline",
                     "accuracy"};
  Table table(header, 'l' + std::string(header.size() - 1, 'r'));
  std::string long_reasons;
  for (const Result* cell : problem.cells) {
    const std::string& backend = cell->axes.backend;
    if (!cell->is_ok()) {
      const size_t line_end = cell->reason.find('\n');
      table.add({backend, name_of(cell->status) + ": " + cell->reason.substr(0, line_end)});
      if (line_end != std::string::npos)
        long_reasons +=
            fmt::format("\n{}\n", indented(fmt::format("{}: {}", backend, cell->reason)));
      continue;
    }
    const Measurement& own = cell->measured;
    table.add({backend, time_text(problem, *cell),
               fmt::format("-{:.0f}% +{:.0f}%", 100 * (1 - own.time_low_ns / own.time_ns),
                           100 * (own.time_high_ns / own.time_ns - 1)),
               gain_text(problem.find(baseline), cell, &Measurement::time_ns),
               format_count(own.rows_per_s), format_number(own.gb_per_s),
               format_number(own.gflop_per_s), format_bytes(static_cast<double>(own.peak_bytes)),
               own.padding_bytes ? format_bytes(static_cast<double>(*own.padding_bytes)) : "-",
               plain(own.launches),
               own.device_time_ns   ? format_duration(*own.device_time_ns)
               : own.roofline_share ? fmt::format("{:.0f}%", 100 * *own.roofline_share)
                                    : "-",
               accuracy_text(own)});
  }
  return table.text() + long_reasons;
}

std::string legend(const Results& results, const std::string& baseline, const char* comparison) {
  if (std::ranges::none_of(results, &Result::is_ok)) return "No cell has a time.";
  const bool ran = std::ranges::any_of(
      results, [&](const Result& cell) { return cell.axes.backend == baseline && cell.is_ok(); });
  return "* fastest, or tied with it. " +
         (ran ? fmt::format("{} {}.", comparison, baseline)
              : fmt::format("For speed-ups, --baseline can name a backend that ran; {} did not.",
                            baseline));
}

/// Why cells are not ok. A backend that lacks an op would say so for each of its problems.
class Reasons {
 public:
  void add(const std::string& place, const Result& cell) {
    const std::string text =
        fmt::format("{}: {}: {}", cell.axes.backend, name_of(cell.status), cell.reason);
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

std::string compact(const Results& results, const Problems& problems, const AxisLabels& labels,
                    const std::string& baseline) {
  Names backends;
  for (const Result& cell : results) {
    if (std::ranges::count(backends, cell.axes.backend) == 0) backends.push_back(cell.axes.backend);
  }
  Names header{"op", "sizes", "fill"};
  for (const Axis* axis : labels.further()) header.push_back(axis->key);
  for (const std::string& backend : backends) header.push_back(backend + "  ");
  header.insert(header.end(), {"faster", "smaller"});
  Table table(header, "ll" + std::string(header.size() - 2, 'r'));

  Reasons reasons;
  for (const RankedProblem& problem : problems) {
    const Result& first = problem.first();
    Names row{first.axes.op, first.axes.sizes, fill_text(first)};
    for (const Axis* axis : labels.further()) row.push_back(plain(labels.value(first.axes, *axis)));
    for (const std::string& backend : backends) {
      const Result* cell = problem.find(backend);
      row.push_back(
          cell == nullptr ? "" : (is_ordinary(*cell) ? "(o) " : "") + time_text(problem, *cell));
      if (cell != nullptr && !cell->is_ok()) reasons.add(place_of(first, labels), *cell);
    }
    // Among noisy times the lowest is partly luck, so its gains would be flattered.
    const bool undecided = problem.is_undecided();
    const Result* base = problem.find(baseline);
    row.push_back(undecided ? "undecided"
                            : gain_text(base, problem.fastest(), &Measurement::time_ns));
    row.push_back(undecided ? "-" : gain_text(base, problem.fastest(), &Measurement::peak_bytes));
    table.add(row);
  }
  return fmt::format("{}\n{}{}", table.text(), reasons.text(),
                     legend(results, baseline, "The last two columns compare it with"));
}

std::string note_on_accuracy(const Results& results, const char* mark) {
  if (std::ranges::none_of(results, is_ordinary)) return "";
  return fmt::format(
      "\n{}ordinary: as accurate as the textbook formula with each step rounded to the dtype. The "
      "others are tight: they round once.",
      mark);
}

std::string caution_about_noise(const Results& results, const Problems& problems) {
  std::string text;
  if (const auto undecided = std::ranges::count_if(problems, &RankedProblem::is_undecided)) {
    text += fmt::format(
        "\n? undecided: too noisy to tell from the fastest, so {} of {} problems {} no winner. Try "
        "an idle machine, or a longer --min-time.",
        undecided, problems.size(), undecided == 1 ? "has" : "have");
  }
  const auto noisy = std::ranges::count_if(results, [](const Result& cell) {
    return Estimate{cell.measured.time_ns, cell.measured.time_low_ns, cell.measured.time_high_ns}
        .is_noisy();
  });
  if (noisy > 0)
    text += fmt::format("\nThe machine was noisy: {} of the intervals span more than 1.5 times.",
                        noisy);
  std::map<std::string, double> most_taken;
  for (const Result& cell : results) {
    const double share = cell.measured.preempted_share.value_or(0);
    if (share > kBusyShare)
      most_taken[cell.axes.backend] = std::max(most_taken[cell.axes.backend], share);
  }
  Names losses;
  for (const auto& [backend, share] : most_taken)
    losses.push_back(fmt::format("{:.0f}% from {}", 100 * share, backend));
  if (!losses.empty()) {
    text += fmt::format(
        "\nThe machine was busy, so some times are too long. Other programs took up to {}.",
        fmt::join(losses, ", "));
  }
  return text;
}

std::string caution_about_uncompared(const Problems& problems, const AxisLabels& labels) {
  std::string lines;
  for (const RankedProblem& problem : problems) {
    double most = 0;
    for (const Result* cell : problem.by_time)
      most = std::max(most, 1 - cell->measured.compared_share.value());
    if (most > 0)
      lines += fmt::format("\n  {}: {}%", printable(place_of(problem.first(), labels)),
                           format_number(100 * most));
  }
  return lines.empty() ? lines : "\nThis much of the output could not be compared:" + lines;
}

/// A run's cells for the terminal: a line a cell if there are few problems, else a line a problem.
std::string sweep_table(const Results& results, const std::string& baseline) {
  AxisLabels labels;
  for (const Result& cell : results) labels.add(cell.axes);
  const Problems problems = ranked_problems(results);
  const std::string cautions =
      caution_about_noise(results, problems) + caution_about_uncompared(problems, labels);
  if (problems.size() > kMostProblemsInDetail)
    return compact(results, problems, labels, baseline) + note_on_accuracy(results, "(o) ") +
           cautions;

  std::string text;
  for (const RankedProblem& problem : problems)
    text += fmt::format("{}\n{}\n", title_of(problem.first(), labels), detailed(problem, baseline));
  return text + legend(results, baseline, "Speed-up is over") + note_on_accuracy(results, "") +
         cautions;
}

/// More than any built-in sweep has.
constexpr int64_t kMostCellsInATable = 3000;
constexpr size_t kMostFailuresListed = 20;

struct RunTally {
  std::map<Status, int64_t> counts;
  int64_t cells = 0;
  size_t failures = 0;
  std::string first_failures;
  std::string first_reason;
  PluginUsage plugins;

  explicit RunTally(const RunReader& run) : plugins(PluginUsage::of_run(run.header())) {
    for (size_t status = 0; status < all_names<Status>().size(); ++status)
      counts[static_cast<Status>(status)] = 0;
    run.for_each([&](const Result& result) { add(result); });
  }

  void add(const Result& result) {
    const Axes& axes = result.axes;
    ++counts[result.status];
    if (cells++ == 0) first_reason = result.reason;
    plugins.note(axes.backend, axes.op, result.status, result.reason);
    if (!is_fault(result.status) || failures++ >= kMostFailuresListed) return;
    first_failures += printable(fmt::format("{} on {}, {}: {}: {}", axes.op, axes.sizes,
                                            axes.backend, name_of(result.status),
                                            result.reason.substr(0, result.reason.find('\n')))) +
                      '\n';
  }
};

void print_run_as_json(const std::string& folder, const RunReader& run, const RunTally& tally) {
  Json counts;
  for (const auto& [status, count] : tally.counts) counts[name_of(status)] = count;
  fmt::print(R"({{"out":{},"counts":{},"cells":[)", dump(folder), dump(counts));
  const char* separator = "";
  run.for_each([&](const StoredResult& result) {
    fmt::print("{}{}", std::exchange(separator, ","), dump(result.line));
  });
  fmt::print("]}}\n");
}

void print_run_as_text(const std::string& folder, const RunReader& run, const RunTally& tally) {
  if (tally.cells > kMostCellsInATable) {
    fmt::print("{}{}There are too many cells for a table; report and export have them all.\n",
               tally.first_failures, tally.failures > kMostFailuresListed ? "and more\n" : "");
  } else if (tally.cells > 0) {
    std::vector<StoredResult> results;
    run.for_each([&](const StoredResult& result) { results.push_back(result); });
    fmt::print("{}\n", sweep_table(results, run.header().settings.baseline));
  }
  std::string summary;
  for (const auto& [status, count] : tally.counts) {
    if (count != 0) summary += fmt::format("{} {}, ", count, name_of(status));
  }
  fmt::print("{}in {}\n", tally.cells > 0 ? summary : "No cells ", printable(folder));
}

}  // namespace

int summarise_run(const RunFolder& folder, bool as_json) {
  const RunReader run = folder.read();
  const RunTally tally(run);
  (as_json ? print_run_as_json : print_run_as_text)(folder.path(), run, tally);
  if (tally.failures > 0 || tally.cells == 0) return kExitFailed;
  // In a part of a sweep, a plug-in's cells may all be in the other parts.
  const RunHeader& header = run.header();
  const auto planned = header.shard ? header.shard->sweep_cells : header.cells;
  if (planned == static_cast<int64_t>(tally.cells)) tally.plugins.require_all_used();
  if (tally.counts.at(Status::ok) == 0) refuse("nothing was measured: {}", tally.first_reason);
  return kExitOk;
}

}  // namespace jagbench

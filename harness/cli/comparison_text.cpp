#include "harness/cli/comparison_text.h"

#include <map>

#include <vector>
#include "harness/cli/axis_labels.h"
#include "harness/cli/table.h"
#include "harness/model/statistics.h"
#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/regression/case_comparison.h"
#include "harness/supervisor/results/junit.h"

namespace jagbench {
namespace {

constexpr size_t kMostCasesShown = 10;

Json verdict_json(const std::optional<Verdict>& side) {
  if (!side) return nullptr;
  return {{"status", name_of(side->outcome)}, {"reason", side->reason}};
}

/// The case and the backend, with any GPU that it ran on.
std::string case_label(const CaseChange& change) {
  return fmt::format("'{}' on {}{}", printable(change.test.name), change.backend,
                     case_setting(change.device, change.weights));
}

/// At most `most` changes, those that fail the gate first. One bug fails many cases, so the first
/// of each backend, op and pass comes before the second of any.
std::vector<const CaseChange*> notable_cases(const CaseComparison& cases, size_t most) {
  std::map<std::tuple<bool, std::string, std::string, std::string>, size_t> seen;
  std::multimap<std::pair<bool, size_t>, const CaseChange*> ranked;
  for (const CaseChange& change : cases.changes) {
    const bool is_warning = !change.fails_gate();
    const size_t earlier = seen[{is_warning, change.backend, change.test.op, change.test.pass}]++;
    ranked.emplace(std::pair(is_warning, earlier), &change);
  }
  std::vector<const CaseChange*> notable;
  for (const auto& entry : ranked) {
    if (notable.size() < most) notable.push_back(entry.second);
  }
  return notable;
}

/// As in "cases: 120 passed, 3 failed".
std::string cases_tally(const CaseComparison& cases) {
  const size_t shared = cases.changes.size() - cases.failed();
  return fmt::format("cases: {} passed, {} failed{}", cases.passed, cases.failed(),
                     shared > 0 ? fmt::format(", {} failed in both versions", shared) : "");
}

/// For a terminal: the notable changes, each with its replay command.
std::string cases_text(const CaseComparison& cases) {
  std::string text;
  for (const CaseChange* change : notable_cases(cases, kMostCasesShown)) {
    text +=
        fmt::format("{}{}: {}\n  replay: {}\n", change->fails_gate() ? "FAILED " : "",
                    case_label(*change), printable(change->remark()), printable(change->replay));
  }
  if (cases.changes.size() > kMostCasesShown)
    text += fmt::format("... and {} more cases; --json has them all\n",
                        cases.changes.size() - kMostCasesShown);
  return text;
}

Json cases_json(const CaseComparison& cases) {
  Json changes = Json::array();
  for (const CaseChange& change : cases.changes) {
    changes.push_back({{"case", change.test.name},
                       {"op", change.test.op},
                       {"dtype", change.test.dtype},
                       {"pass", change.test.pass},
                       {"backend", change.backend},
                       {"device", name_of(change.device)},
                       {"weights", name_of(change.weights)},
                       {"fails_gate", change.fails_gate()},
                       {"base", verdict_json(change.base)},
                       {"new", verdict_json(change.next)},
                       {"replay", change.replay}});
  }
  return {{"passed", cases.passed}, {"failed", cases.failed()}, {"results", std::move(changes)}};
}

/// A test for each change, and one for all the cases that passed.
std::vector<JUnitCase> cases_junit(const CaseComparison& cases) {
  using Kind = JUnitCase::Result;
  std::vector<JUnitCase> tests;
  if (cases.passed > 0)
    tests.push_back({"cases", "cases", "the other conformance cases", Kind::passed, "", ""});
  for (const CaseChange& change : cases.changes) {
    tests.push_back({"cases", change.backend + '.' + change.test.op, case_label(change),
                     change.fails_gate() ? Kind::failed : Kind::skipped, change.remark(),
                     "Replay: " + change.replay});
  }
  return tests;
}

constexpr size_t kMostMarkdownRows = 15;
constexpr size_t kLongestMarkdownText = 200;

struct Row {
  const Change& cell;
  std::string name;
  std::vector<std::string> faults = cell.faults();

  bool ran_nowhere() const {
    return faults.empty() && cell.base.status != Status::ok && cell.next.status != Status::ok;
  }
  /// The less, the sooner a reader should see it.
  std::pair<int, double> rank() const {
    const double ratio = cell.ratio ? cell.ratio->estimate : HUGE_VAL;
    if (!faults.empty()) return {0, -ratio};
    if (cell.verdict() == TimeVerdict::inconclusive) return {1, -ratio};
    if (cell.verdict() == TimeVerdict::faster) return {2, ratio};
    return {cell.is_new() ? 3 : cell.ratio ? 4 : 5, -ratio};
  }
  std::string remark() const {
    std::string text;
    for (const std::string& fault : faults) text += (text.empty() ? "" : "; ") + fault;
    if (!faults.empty() || cell.ratio) return text;
    return cell.is_new() ? "new; in the base it is " + outcome_of(cell.base)
                         : outcome_of(cell.next);
  }
};

/// A name is the op, the backend, and the axes that vary among that op's cells.
std::vector<Row> rows_of(const Comparison& comparison) {
  std::map<std::string, AxisLabels> by_op;
  for (const Change& cell : comparison.cells) by_op[cell.axes.op].add(cell.axes);
  std::vector<Row> rows;
  for (const Change& cell : comparison.cells) {
    const AxisLabels& labels = by_op[cell.axes.op];
    std::string name = cell.axes.op + ' ' + cell.axes.backend;
    for (const Axis* axis : labels.varying({})) {
      const Json value = labels.value(cell.axes, *axis);
      if (!value.is_null())
        name += ", " + (value.is_string() ? "" : axis->key + ' ') + plain(value);
    }
    rows.push_back({cell, printable(name)});
  }
  return rows;
}

std::optional<double> time_on(const Cell& side) {
  if (side.status != Status::ok || side.samples.nanoseconds.empty()) return std::nullopt;
  return median_of(side.samples.nanoseconds);
}

/// Base time, new time, ratio, interval and verdict.
std::vector<std::string> figures_of(const Change& cell) {
  const auto time = [](const Cell& side) {
    return time_on(side) ? format_duration(*time_on(side)) : "-";
  };
  const std::optional<Ratio>& ratio = cell.ratio;
  return {time(cell.base), time(cell.next), ratio ? fmt::format("{:.3f}", ratio->estimate) : "-",
          ratio ? fmt::format("{:.3f} to {:.3f}", ratio->low, ratio->high) : "-",
          name_of(cell.verdict())};
}

/// Exit status 0 means only that nothing failed. It is a pass if every cell was judged too.
std::string headline(const Comparison& comparison, const Ending& ending) {
  if (ending.status == kExitFailed) return "failed";
  if (!ending.refusal.empty()) return "nothing judged";
  return comparison.count(TimeVerdict::inconclusive) > 0 ? "inconclusive" : "passed";
}

std::string tally_of(const std::vector<Row>& rows) {
  std::map<int, size_t> counts;
  for (const Row& row : rows) ++counts[row.rank().first];
  constexpr std::array kNames{"failed", "inconclusive", "faster", "new", "same", "run by neither"};
  std::string text;
  for (const auto& [rank, count] : counts)
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count,
                        kNames.at(static_cast<size_t>(rank)));
  return text;
}

/// As code, where nothing is a link, a mention or markup.
std::string markdown_code(const std::string& text) {
  if (text.empty()) return "";
  const std::string cut =
      text.size() > kLongestMarkdownText ? text.substr(0, kLongestMarkdownText) + "..." : text;
  std::string code;
  // Through JSON, for whole characters. A table ends its cell at a bar even within code, and
  // renderers disagree on an escaped one after a backslash.
  for (const char c : printable(string_of(Json::parse(dump(cut)))))
    code += c == '`' ? "'" : c == '|' ? "\u00a6" : std::string(1, c);
  return '`' + code + '`';
}

std::string cases_markdown(const CaseComparison& cases) {
  std::string text = fmt::format("\nConformance {}.\n", cases_tally(cases));
  const std::vector<const CaseChange*> notable = notable_cases(cases, kMostMarkdownRows);
  if (notable.empty()) return text;
  text += "\n| Case | |\n|---|---|\n";
  for (const CaseChange* change : notable) {
    text +=
        fmt::format("| {} | {}{} |\n", markdown_code(case_label(*change)),
                    change->fails_gate() ? "**Failed:** " : "", markdown_code(change->remark()));
  }
  if (cases.changes.size() > notable.size())
    text += fmt::format("\nAnd {} more.\n", cases.changes.size() - notable.size());
  // An indented block keeps the command whole, and no text in it can end the block.
  return text +
         fmt::format("\nTo replay the first:\n\n    {}\n", printable(notable.front()->replay));
}

Json side_json(const Cell& side) {
  if (!side.status) return nullptr;
  const bool ok = side.status == Status::ok;
  return {{"status", name_of(*side.status)},
          {"reason", side.reason},
          {"time_ns", Json(time_on(side))},
          {"peak_bytes", ok ? Json(side.measured.peak_bytes) : Json()},
          {"launches", ok ? Json(side.measured.launches) : Json()}};
}

}  // namespace

std::string comparison_table(const Comparison& comparison, const Ending& ending) {
  const std::vector<Row> rows = rows_of(comparison);
  Table table({"cell", "base", "new", "ratio", "interval", "verdict"}, "lrrrrl");
  std::string remarks;
  for (const Row& row : rows) {
    if (row.ran_nowhere()) continue;
    std::vector<std::string> line = figures_of(row.cell);
    line.insert(line.begin(), row.name);
    table.add(line);
    if (row.remark().empty()) continue;
    remarks += fmt::format("{}{}: {}\n", row.faults.empty() ? "" : "FAILED ", row.name,
                           printable(row.remark()));
    const std::string& reason = row.cell.next.reason;
    if (!row.faults.empty() && reason.find('\n') != std::string::npos)
      remarks += "    " + indented(reason.substr(reason.find('\n') + 1)) + '\n';
  }
  if (comparison.cases) remarks += cases_text(*comparison.cases);
  return fmt::format("{}\n{}{}{}: {}{}\n", table.text(), remarks, remarks.empty() ? "" : "\n",
                     headline(comparison, ending), tally_of(rows),
                     comparison.cases ? "; " + cases_tally(*comparison.cases) : "");
}

Json comparison_json(const Comparison& comparison, const Ending& ending) {
  Json cells = Json::array();
  for (const Row& row : rows_of(comparison)) {
    const Change& cell = row.cell;
    Json& entry = cells.emplace_back(Json{{"id", cell.id}, {"name", row.name}});
    entry.update(cell.axes);
    std::vector<double> pair_ratios(cell.log_ratios.size());
    std::ranges::transform(cell.log_ratios, pair_ratios.begin(),
                           [](double value) { return std::exp(value); });
    entry.update({{"verdict", name_of(cell.verdict())},
                  {"ratio", cell.ratio ? Json(cell.ratio->estimate) : Json()},
                  {"low", cell.ratio ? Json(cell.ratio->low) : Json()},
                  {"high", cell.ratio ? Json(cell.ratio->high) : Json()},
                  {"threshold", cell.threshold},
                  {"faults", row.faults},
                  {"pair_ratios", pair_ratios},
                  {"base", side_json(cell.base)},
                  {"new", side_json(cell.next)}});
  }
  const std::string outcome = headline(comparison, ending);
  Json json{{"passed", outcome == "passed"},
            {"outcome", outcome},
            {"warnings", comparison.warnings},
            {"cells", cells}};
  if (comparison.cases) json["cases"] = cases_json(*comparison.cases);
  return json;
}

std::string comparison_markdown(const Comparison& comparison, const Ending& ending) {
  const std::vector<Row> rows = rows_of(comparison);
  std::string text = fmt::format("### jagbench: {}\n", headline(comparison, ending));
  if (!rows.empty()) text += '\n' + tally_of(rows) + ".\n";
  if (!ending.refusal.empty()) text += '\n' + markdown_code(ending.refusal) + '\n';
  std::vector<const Row*> notable;
  for (const Row& row : rows) {
    if (!row.ran_nowhere() && (!row.faults.empty() || row.cell.verdict() != TimeVerdict::same))
      notable.push_back(&row);
  }
  std::ranges::stable_sort(notable, {}, &Row::rank);
  if (!notable.empty())
    text +=
        "\n| Cell | Base | New | Ratio | Interval | Verdict | |\n|---|--:|--:|--:|--:|---|---|\n";
  for (size_t i = 0; i < std::min(notable.size(), kMostMarkdownRows); ++i) {
    const Row& row = *notable[i];
    text += "| " + markdown_code(row.name);
    for (const std::string& figure : figures_of(row.cell)) text += " | " + figure;
    text += fmt::format(" | {}{} |\n", row.faults.empty() ? "" : "**Failed:** ",
                        markdown_code(row.remark()));
  }
  if (notable.size() > kMostMarkdownRows)
    text += fmt::format("\nAnd {} more.\n", notable.size() - kMostMarkdownRows);
  if (comparison.cases) text += cases_markdown(*comparison.cases);
  for (size_t i = 0; i < std::min(comparison.warnings.size(), kMostMarkdownRows); ++i)
    text += "\nWarning: " + markdown_code(comparison.warnings[i]) + '\n';
  return text;
}

std::string comparison_junit(const Comparison& comparison, const Ending& ending) {
  using Kind = JUnitCase::Result;
  std::vector<JUnitCase> cases;
  for (const Row& row : rows_of(comparison)) {
    const bool undecided = row.cell.verdict() == TimeVerdict::inconclusive;
    const bool fails = !row.faults.empty() || (undecided && ending.status == kExitInconclusive);
    const std::vector<std::string> figures = figures_of(row.cell);
    const std::string& backend = row.cell.axes.backend;
    cases.push_back({backend, backend + '.' + row.cell.axes.op, row.name,
                     fails                          ? Kind::failed
                     : undecided || !row.cell.ratio ? Kind::skipped
                                                    : Kind::passed,
                     row.remark().empty() ? figures[4] : row.remark(),
                     row.cell.ratio ? fmt::format("From {} to {}: a ratio of {}, within {}",
                                                  figures[0], figures[1], figures[2], figures[3])
                                    : row.cell.next.reason});
  }
  if (comparison.cases)
    std::ranges::move(cases_junit(*comparison.cases), std::back_inserter(cases));
  if (!ending.refusal.empty())
    cases.push_back(
        {"jagbench", "jagbench", "something is judged", Kind::failed, ending.refusal, ""});
  return junit_xml(cases);
}

}  // namespace jagbench

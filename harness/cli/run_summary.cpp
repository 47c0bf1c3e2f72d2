#include "harness/cli/run_summary.h"

#include <set>

#include "harness/cli/commands.h"
#include "harness/cli/sweep_table.h"
#include "harness/model/cell.h"
#include "harness/supervisor/workers/plugin_usage.h"

namespace jagbench {
namespace {

/// More than any built-in sweep has.
constexpr int64_t kMostCellsInATable = 3000;
constexpr size_t kMostFailuresListed = 20;

void for_each_cell(const RunFolder& folder, const RecordVisitor& visit) {
  std::set<std::string> seen;
  folder.for_each_record([&](const Json& record) {
    if (seen.insert(string_of(record["id"])).second) visit(record);
  });
}

struct RunTally {
  Json counts = Json::object();
  int64_t cells = 0;
  size_t failures = 0;
  std::string first_failures;
  std::string first_reason;
  PluginUsage plugins;

  explicit RunTally(const RunFolder& folder) : plugins(PluginUsage::of_run(folder.header())) {
    for (const std::string& status : status_names()) counts[status] = 0;
    for_each_cell(folder, [&](const Json& record) { add(record); });
  }

  void add(const Json& record) {
    const std::string& status = string_of(record["status"]);
    const auto text_of = [&](const char* key) {
      return record.value(key, Json()).is_null() ? "" : string_of(record[key]);
    };
    const std::string reason = text_of("reason");
    counts[status] = counts.value(status, int64_t{0}) + 1;
    if (cells++ == 0) first_reason = reason;
    const bool failed = is_fault(parse_status(status));
    if (failed || status == "ok") {
      plugins.note_ran(record["backend"], record["op"]);
    } else {
      plugins.note_not_run(record["backend"], record["op"], reason);
    }
    if (!failed || failures++ >= kMostFailuresListed) return;
    first_failures += printable(fmt::format("{} on {}, {}: {}: {}", string_of(record["op"]),
                                            text_of("sizes"), string_of(record["backend"]), status,
                                            reason.substr(0, reason.find('\n')))) +
                      '\n';
  }
};

void print_run_as_json(const RunFolder& folder, const RunTally& tally) {
  fmt::print(R"({{"out":{},"counts":{},"cells":[)", dump(folder.path().string()),
             dump(tally.counts));
  const char* separator = "";
  for_each_cell(folder, [&](const Json& record) {
    fmt::print("{}{}", std::exchange(separator, ","), dump(record));
  });
  fmt::print("]}}\n");
}

void print_run_as_text(const RunFolder& folder, const RunTally& tally,
                       const std::string& baseline) {
  if (tally.cells > kMostCellsInATable) {
    fmt::print("{}{}There are too many cells for a table; report and export have them all.\n",
               tally.first_failures, tally.failures > kMostFailuresListed ? "and more\n" : "");
  } else if (tally.cells > 0) {
    std::vector<Json> records;
    for_each_cell(folder, [&](const Json& record) { records.push_back(record); });
    fmt::print("{}\n", sweep_table(std::move(records), baseline));
  }
  std::string summary;
  for (const auto& count : tally.counts.items()) {
    if (count.value() != 0)
      summary += fmt::format("{} {}, ", dump(count.value()), printable(count.key()));
  }
  fmt::print("{}in {}\n", tally.cells > 0 ? summary : "No cells ",
             printable(folder.path().string()));
}

}  // namespace

int summarise_run(const RunFolder& folder, bool as_json) {
  const Json stored = folder.header().value(Json::json_pointer("/spec/baseline"), Json());
  const std::string baseline = stored.is_string() ? string_of(stored) : "padded";
  const RunTally tally(folder);
  as_json ? print_run_as_json(folder, tally) : print_run_as_text(folder, tally, baseline);
  if (tally.failures > 0 || tally.cells == 0) return kExitFailed;
  // In a part of a sweep, a plug-in's cells may all be in the other parts.
  const Json& header = folder.header();
  const Json planned =
      header.value(Json::json_pointer("/shard/sweep_cells"), header.value("cells", Json()));
  if (planned == tally.cells) tally.plugins.require_all_used();
  if (tally.counts["ok"] == 0) refuse("nothing was measured: {}", tally.first_reason);
  return kExitOk;
}

}  // namespace jagbench

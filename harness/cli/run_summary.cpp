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
    fmt::print("{}\n", sweep_table(results, settings_of(run.header()).baseline));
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
  const Json& header = run.header();
  const Json planned =
      header.value(Json::json_pointer("/shard/sweep_cells"), header.value("cells", Json()));
  if (planned == tally.cells) tally.plugins.require_all_used();
  if (tally.counts.at(Status::ok) == 0) refuse("nothing was measured: {}", tally.first_reason);
  return kExitOk;
}

}  // namespace jagbench

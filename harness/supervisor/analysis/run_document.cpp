#include "harness/supervisor/analysis/run_document.h"

#include <filesystem>
#include <map>
#include <set>

#include "harness/supervisor/analysis/ranking.h"
#include "harness/supervisor/sizes/serving.h"

namespace jagbench {
namespace {

/// The stored line, with a default or null for each key that it lacks.
Json completed(const Catalog& catalog, const StoredResult& result) {
  Json line = result.line;
  const Json known = static_cast<const Result&>(result);
  for (const auto& [key, value] : known.items()) {
    if (line[key].is_null()) line[key] = value;
  }
  const Backend* backend = find_named(catalog.backends, result.axes.backend);
  if (!result.backend_layout && backend != nullptr) line["backend_layout"] = backend->layout;
  return line;
}

/// Equal for two problems that differ only in their timing.
std::string timing_twin_key(const RankedProblem& problem) {
  Axes axes = problem.first().axes;
  axes.backend.clear();
  axes.timing = {};
  return dump(axes) + problem.first().machine;
}

/// `converted` is the same problem under end-to-end timing, or null.
Json pair_of(const Result& faster, const Result& slower, const RankedProblem* converted) {
  const Estimate ratio = time_ratio(faster, slower);
  // An interval without bounds is written as 0 and null.
  Json pair{{"faster", faster.axes.backend},
            {"slower", slower.axes.backend},
            {"low", ratio.low},
            {"high", ratio.high},
            {"rank", rank_of(ratio)},
            {"ops_to_repay_conversion", nullptr}};
  if (converted == nullptr || ratio.median <= 1) return pair;
  const Result* own = converted->find(faster.axes.backend);
  const Result* rivals = converted->find(slower.axes.backend);
  if (own != nullptr && own->is_ok() && rivals != nullptr && rivals->is_ok()) {
    pair["ops_to_repay_conversion"] =
        ops_to_repay_conversion({faster.measured.time_ns, own->measured.time_ns},
                                {slower.measured.time_ns, rivals->measured.time_ns});
  }
  return pair;
}

/// Each has every pair of its ok cells, since a report's filters may leave out the fastest.
Json problems_of(const std::vector<StoredResult>& results) {
  const std::vector<RankedProblem> problems = ranked_problems(results);
  std::map<std::string, const RankedProblem*> end_to_end;
  for (const RankedProblem& problem : problems) {
    if (problem.first().axes.timing == Timing::end_to_end)
      end_to_end[timing_twin_key(problem)] = &problem;
  }
  Json entries = Json::array();
  for (const RankedProblem& problem : problems) {
    const RankedProblem* converted =
        problem.first().axes.timing == Timing::op ? end_to_end[timing_twin_key(problem)] : nullptr;
    Json entry{
        {"machine", problem.first().machine}, {"results", Json::array()}, {"pairs", Json::array()}};
    for (const StoredResult* cell : problem.cells)
      entry["results"].push_back(cell - results.data());
    for (size_t slower = 1; slower < problem.by_time.size(); ++slower) {
      for (size_t faster = 0; faster < slower; ++faster)
        entry["pairs"].push_back(
            pair_of(*problem.by_time[faster], *problem.by_time[slower], converted));
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace

Json run_document(const Catalog& catalog, const Names& folders) {
  Json document{{"tie_ratio", kTieRatio}, {"busy_share", kBusyShare}, {"runs", Json::array()}};
  for (const Axis& axis : all_axes()) {
    document["axes"].push_back({{"key", axis.key},
                                {"name", axis.name},
                                {"swept", axis.level == Axis::Level::grid},
                                {"of_some_ops", axis.scope == Axis::Scope::some_ops}});
  }
  for (const QueryMix& mix : query_mixes()) document["query_mixes"].push_back(mix.name);
  for (const auto& field : result_fields()) document["result_keys"].push_back(field.key);
  for (const auto& field : measurement_fields()) document["measurement_keys"].push_back(field.key);

  std::set<std::filesystem::path> seen;
  for (const std::string& folder : folders) {
    std::error_code error;
    const auto place = std::filesystem::canonical(folder, error);
    if (!error && !seen.insert(place).second) continue;
    const StoredRun run = read_run(folder, Hosts::any);
    Json results = Json::array();
    for (const StoredResult& result : run.results) results.push_back(completed(catalog, result));
    // The folder is given by its position, since JSON cannot hold every file name.
    document["runs"].push_back({{"folder", &folder - folders.data()},
                                {"header", run.header.stored},
                                {"baseline", run.header.settings.baseline},
                                {"warnings", run.warnings},
                                {"results", std::move(results)},
                                {"problems", problems_of(run.results)}});
  }
  return document;
}

}  // namespace jagbench

#include "harness/supervisor/results/merge.h"

#include <fmt/ranges.h>

#include <set>

#include "harness/supervisor/results/stored_run.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

void require_count(const Json& object, const char* key, const std::string& folder) {
  if (object.is_object() && object.value(key, Json()).is_number_unsigned()) return;
  refuse("the {} of {} has no count for {}", kHeaderFile, quote(folder), key);
}

/// That of the sweep that the run is, or is a shard of.
Json header_of_sweep(Json header, const std::string& folder) {
  require_count(header, "cells", folder);
  if (!header.contains("shard")) return header;
  const Json shard = header["shard"];
  for (const char* key : {"index", "count", "sweep_problems", "sweep_cells"})
    require_count(shard, key, folder);
  header.erase("shard");
  header.update({{"cells", shard["sweep_cells"]}, {"plan", shard.value("sweep_plan", Json())}});
  // So that the command is that of the whole.
  Json command = Json::array();
  bool is_value = false;
  for (const Json& word : header.value("command", Json::array())) {
    const bool is_flag = word.is_string() && string_of(word).starts_with("--shard");
    if (!is_flag && !is_value) command.push_back(word);
    is_value = word == "--shard";
  }
  header["command"] = command;
  return header;
}

/// Only a run that seems whole can be told by its digest.
void require_own_cells(const StoredRun& run, const std::string& folder) {
  if (run.header["cells"] > run.results.size()) return;
  PlanDigest digest;
  for (const Result& result : run.results) digest.add(result.id);
  if (run.header.value("plan", Json()) != digest.text())
    refuse("the {} of {} has cells of another sweep", kResultsFile, quote(folder));
}

/// "shard 2 of 4 is", or "shards 2, 3 of 4 are".
std::string shards_named(std::vector<int64_t> indices, int64_t count) {
  constexpr size_t kMostNamed = 50;
  const size_t all = indices.size();
  indices.resize(std::min(all, kMostNamed));
  return fmt::format("shard{} {}{} of {} {}", all > 1 ? "s" : "", fmt::join(indices, ", "),
                     all > kMostNamed ? fmt::format(" and {} more", all - kMostNamed) : "", count,
                     all > 1 ? "are" : "is");
}

}  // namespace

Merger::Merger(const std::vector<std::string>& folders) {
  for (const std::string& folder : folders) {
    const StoredRun run = read_run(folder);
    const Json header = header_of_sweep(run.header, folder);
    if (sources_.empty()) header_ = header;
    if (const auto other = what_differs(header, header_)) {
      refuse("{} and {} cannot be one run: the first is of {}; report draws runs side by side",
             quote(folder), quote(sources_.front().folder), *other);
    }
    require_own_cells(run, folder);
    const Settings theirs = settings_of(header);
    const Settings ours = settings_of(header_);
    for (const Setting& setting : settings()) {
      if (setting.axis != nullptr || setting.member.get(theirs) == setting.member.get(ours))
        continue;
      warnings_.push_back(fmt::format("{} has another {} than {}, whose value the merged run keeps",
                                      quote(folder), setting.name, quote(sources_.front().folder)));
    }
    add_hosts(header, header_);
    sources_.push_back(
        {folder, run.header.value("shard", Json()), run.header["cells"] <= run.results.size()});
    warnings_.insert(warnings_.end(), run.warnings.begin(), run.warnings.end());
    offer(run.results, folder);
  }
}

size_t Merger::position_of(const std::string& problem) {
  const size_t position = positions_.try_emplace(problem, positions_.size()).first->second;
  problems_.resize(positions_.size());
  return position;
}

void Merger::offer(const std::vector<StoredResult>& results, const std::string& folder) {
  std::map<size_t, Cells> offered;
  for (const StoredResult& result : results) {
    Cells& cells = offered[position_of(result.problem)];
    cells.lines.push_back({result.id, result.status, dump(result.line)});
    cells.has_wrong |= is_refutation(result.status);
    cells.settled += result.is_worth_retrying() ? 0 : 1;
  }

  const auto progress = [](const Cells& cells) {
    return std::tuple(cells.has_wrong, cells.lines.size(), cells.settled);
  };
  size_t repeated = 0;
  for (auto& [position, cells] : offered) {
    Cells& held = problems_[position];
    if (progress(cells) == progress(held) && cells.lines != held.lines) ++repeated;
    if (progress(cells) > progress(held)) held = std::move(cells);
  }
  if (repeated > 0) {
    warnings_.push_back(
        fmt::format("{} problem{} measured twice, and the results in {} are left out", repeated,
                    repeated > 1 ? "s were" : " was", quote(folder)));
  }
}

void Merger::keep_finished(const RunFolder& folder) {
  const std::string name = quote(folder.path().string());
  std::set<std::string> repeated;
  folder.read().for_each([&](const StoredResult& kept) {
    const size_t position = position_of(kept.problem);
    std::vector<Line>& lines = problems_[position].lines;
    const Line line{kept.id, kept.status, dump(kept.line)};
    const auto offered = std::ranges::find(lines, kept.id, &Line::id);
    if (offered == lines.end()) return lines.push_back(line);
    if (*offered == line || kept.is_worth_retrying()) return;
    repeated.insert(kept.problem);
    if (is_refutation(offered->status) && !is_refutation(kept.status)) {
      contradicted_ = true;
      warnings_.push_back(fmt::format(
          "a shard found {} {} on {}, but {} keeps its own result; choose another --out",
          quote(kept.axes.backend), name_of(offered->status), quote(kept.axes.op), name));
    }
    *offered = line;
  });
  if (!repeated.empty()) {
    warnings_.push_back(fmt::format(
        "{} problem{} measured twice, and {} keeps the results that it had; for the new ones, "
        "choose another --out",
        repeated.size(), repeated.size() > 1 ? "s were" : " was", name));
  }
}

void Merger::write_into(RunFolder& folder) {
  keep_finished(folder);
  Json header = folder.header();
  add_hosts(header_, header);
  folder.update_header(header);
  size_t count = 0;
  folder.replace_results([&](const LineSink& keep) {
    for (const Cells& cells : problems_) {
      for (const Line& line : cells.lines) keep(Json::parse(line.text));
      count += cells.lines.size();
    }
  });
  if (header_["cells"] > count) gaps_ = describe_gaps(count);
}

std::string Merger::describe_gaps(size_t cells) const {
  std::string text = fmt::format("the run has {} of its {} cells", cells, dump(header_["cells"]));
  const auto first =
      std::ranges::find_if(sources_, [](const Source& source) { return !source.shard.is_null(); });
  if (first == sources_.end()) return text;
  const int64_t count = first->shard["count"];
  std::map<int64_t, bool> finished;
  for (const Source& source : sources_) {
    if (!source.shard.is_null() && source.shard["count"] == count)
      finished[source.shard["index"]] |= source.finished;
  }
  std::vector<int64_t> missing;
  std::vector<int64_t> unfinished;
  // Any beyond the problems are empty. The limit is for a damaged header.
  const auto last =
      std::min({count, first->shard["sweep_problems"].get<int64_t>(), int64_t{1} << 20});
  for (int64_t index = 1; index <= last; ++index) {
    const auto found = finished.find(index);
    if (found == finished.end())
      missing.push_back(index);
    else if (!found->second)
      unfinished.push_back(index);
  }
  if (!missing.empty()) text += fmt::format("; {} missing", shards_named(missing, count));
  if (!unfinished.empty()) text += fmt::format("; {} unfinished", shards_named(unfinished, count));
  if (missing.empty() && unfinished.empty())
    text += "; the shards were split differently, as they are with another --min-time";
  return text;
}

}  // namespace jagbench

#include "harness/sweep/resume.h"

#include "harness/results/stored_run.h"

namespace jagbench {
namespace {

/// A limit may change until it has stopped a cell, which would then stand as if the new one had.
void require_same_limit(const RunFolder& folder, const Json& header, const Json& record) {
  const auto require_same = [&](const char* limit, const char* flag) {
    const Json::json_pointer place(std::string("/spec/") + limit);
    if (folder.header().value(place, Json()) == header.value(place, Json())) return;
    refuse("{} holds a run of another {}; add --retry-failed, or choose another --out",
           quote(folder.path().string()), flag);
  };
  if (record.contains("needed_bytes")) require_same("max_memory", "--max-memory");
  if (record["status"] == "timeout") require_same("timeout", "--timeout");
}

}  // namespace

std::set<std::string> resume_run(RunFolder& folder, const Plan& plan, const Json& header,
                                 bool retry_failed) {
  const Json& host = header["machine"]["host"];
  std::set<std::string> standing;
  std::set<std::string> begun_elsewhere;
  bool has_dropped = false;
  folder.for_each_record([&](const Json& record) {
    if (retry_failed && is_worth_retrying(record)) {
      has_dropped = true;
      return;
    }
    require_same_limit(folder, header, record);
    standing.insert(string_of(record["id"]));
    if (record.value("host", Json()) != host) begun_elsewhere.insert(string_of(record["problem"]));
  });

  bool has_work = false;
  for (const PlannedProblem& planned : plan.problems()) {
    const auto stands = [&](const std::string& backend) {
      return standing.contains(planned.cell_id(backend));
    };
    if (std::ranges::all_of(planned.backends, stands)) continue;
    has_work = true;
    if (!begun_elsewhere.contains(planned.id)) continue;
    for (const std::string& backend : planned.backends) standing.erase(planned.cell_id(backend));
    has_dropped = true;
  }
  if (has_dropped) {
    folder.replace_records([&](const RecordVisitor& keep) {
      folder.for_each_record([&](const Json& record) {
        if (standing.contains(string_of(record["id"]))) keep(record);
      });
    });
  }

  Json updated = folder.header();
  for (const char* limit : {"max_memory", "timeout"})
    updated["spec"].merge_patch({{limit, header["spec"].value(limit, Json())}});
  if (has_work) add_hosts(header, updated);
  folder.update_header(updated);
  return standing;
}

}  // namespace jagbench

#include "harness/supervisor/run/resume.h"

#include "harness/model/cell.h"
#include "harness/supervisor/plan/settings.h"
#include "harness/supervisor/results/stored_run.h"

namespace jagbench {

void require_same_limits(const std::filesystem::path& folder, const Json& stored,
                         const Json& header, const Json& record) {
  const auto require_same = [&](const char* limit, const char* flag) {
    if (setting_of(stored, limit) == setting_of(header, limit)) return;
    refuse("{} holds a run of another {}; add --retry-failed, or choose another --out",
           quote(folder.string()), flag);
  };
  if (record.contains("needed_bytes")) require_same("max_memory", "--max-memory");
  if (record["status"] == "timeout") require_same("timeout", "--timeout");
  const bool graded = record["status"] == "wrong" || record.value("accuracy", Json()) == "ordinary";
  if (graded && least_accuracy(stored["spec"]) != least_accuracy(header["spec"]))
    refuse("{} holds a run of another --accuracy; choose another --out", quote(folder.string()));
}

std::set<std::string> resume_run(RunFolder& folder, const Plan& plan, const Json& header,
                                 bool retry_failed) {
  const Json& host = header["machine"]["host"];
  std::set<std::string> standing;
  std::set<std::string> wrong;
  std::set<std::string> begun_elsewhere;
  bool has_dropped = false;
  folder.for_each_record([&](const Json& record) {
    if (retry_failed && is_worth_retrying(record)) {
      has_dropped = true;
      return;
    }
    require_same_limits(folder.path(), folder.header(), header, record);
    if (is_refutation(parse_status(string_of(record["status"]))))
      wrong.insert(string_of(record["id"]));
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
    for (const std::string& backend : planned.backends) {
      if (const std::string id = planned.cell_id(backend); !wrong.contains(id)) standing.erase(id);
    }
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
  for (const char* name : {"max_memory", "timeout", "baseline", "threshold", "accuracy"})
    updated["spec"].merge_patch({{name, setting_of(header, name)}});
  if (standing.empty()) updated["spec"]["min_time"] = setting_of(header, "min_time");
  if (const Json first = setting_of(updated, "min_time"); first != setting_of(header, "min_time"))
    fmt::print(stderr, "note: the cells that are there were timed with --min-time {}\n",
               dump(first));
  if (has_work) add_hosts(header, updated);
  folder.update_header(updated);
  return standing;
}

}  // namespace jagbench

#include "harness/supervisor/run/resume.h"

#include "harness/model/machine.h"
#include "harness/supervisor/results/stored_run.h"

namespace jagbench {

void require_same_limits(const std::filesystem::path& folder, const Settings& stored,
                         const Settings& asked, const Result& result) {
  const auto refuse_other = [&](const char* flag) {
    refuse("{} holds a run of another {}; add --retry-failed, or choose another --out",
           quote(folder.string()), flag);
  };
  if (result.needed_bytes && stored.max_memory != asked.max_memory) refuse_other("--max-memory");
  if ((result.status == Status::timeout || result.needed_seconds) &&
      stored.timeout != asked.timeout)
    refuse_other("--timeout");
  const bool graded =
      result.status == Status::wrong || result.measured.accuracy == Accuracy::ordinary;
  if (graded && stored.accuracy != asked.accuracy)
    refuse("{} holds a run of another --accuracy; choose another --out", quote(folder.string()));
}

std::set<std::string> resume_run(RunFolder& folder, const Plan& plan, const Json& header,
                                 bool retry_failed) {
  const RunReader reader = folder.read();
  const Settings stored = settings_of(folder.header());
  const Settings asked = settings_of(header);
  std::set<std::string> standing;
  std::set<std::string> wrong;
  std::set<std::string> begun_elsewhere;
  bool has_dropped = false;
  reader.for_each([&](const Result& result) {
    if (retry_failed && result.is_worth_retrying()) {
      has_dropped = true;
      return;
    }
    require_same_limits(folder.path(), stored, asked, result);
    if (is_refutation(result.status)) wrong.insert(result.id);
    standing.insert(result.id);
    if (result.host != this_machine().host) begun_elsewhere.insert(result.problem);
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
    folder.replace_results([&](const LineSink& keep) {
      reader.for_each([&](const StoredResult& result) {
        if (standing.contains(result.id)) keep(result.line);
      });
    });
  }

  Json updated = folder.header();
  for (const Setting& setting : settings()) {
    if (setting.axis == nullptr)
      updated["spec"].merge_patch({{setting.name, setting.member.get(asked)}});
  }
  if (!standing.empty() && stored.min_time != asked.min_time) {
    updated["spec"]["min_time"] = stored.min_time;
    fmt::print(stderr, "note: the cells that are there were timed with --min-time {}\n",
               stored.min_time);
  }
  if (has_work) add_hosts(header, updated);
  folder.update_header(updated);
  return standing;
}

}  // namespace jagbench

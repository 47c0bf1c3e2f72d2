#include <set>

#include "harness/cli/commands.h"
#include "harness/cli/progress.h"
#include "harness/cli/sweep_table.h"
#include "harness/sweep/records.h"
#include "harness/sweep/sweep.h"

namespace jagbench {

int sweep_command(const Catalog& catalog, const Invocation& invocation) {
  const Spec spec = load_spec(catalog, invocation.spec_source("sweep"), invocation.flags(catalog));
  const Plan plan(catalog, spec);
  if (invocation.out.empty()) refuse("sweep needs --out DIR, the folder for its results");
  RunFolder folder(invocation.out, run_header(catalog, spec, plan, invocation.arguments));
  for (const std::string& note : plan.notes()) fmt::print(stderr, "note: {}\n", note);

  const auto baseline = spec.get<std::string>("baseline");
  const auto runs_baseline = [&](const PlannedProblem& problem) {
    return std::ranges::count(problem.backends, baseline) > 0;
  };
  if (!invocation.settings.at("baseline").empty() &&
      std::ranges::none_of(plan.problems(), runs_baseline)) {
    fmt::print(stderr,
               "note: the baseline {} is not among the backends, so there are no speed-ups\n",
               baseline);
  }

  Progress progress("cells");
  run_sweep(catalog, spec, plan, folder,
            [&](const auto&... position) { progress.update(position...); });

  std::vector<Json> records;
  Json counts = Json::object();
  for (const std::string& status : status_names()) counts[status] = 0;
  std::set<std::string> seen;
  folder.for_each_record([&](const Json& record) {
    if (!seen.insert(string_of(record["id"])).second) return;
    Json& count = counts[string_of(record["status"])];
    count = count.is_null() ? 1 : count.get<int64_t>() + 1;
    records.push_back(record);
  });
  if (invocation.json) {
    fmt::print("{}\n", dump({{"out", invocation.out}, {"counts", counts}, {"cells", records}}));
  } else {
    fmt::print("{}\n", sweep_table(records, baseline));
    std::string summary;
    for (const auto& count : counts.items()) {
      if (count.value() != 0) summary += fmt::format("{} {}, ", dump(count.value()), count.key());
    }
    fmt::print("{}in {}\n", summary, printable(invocation.out));
  }

  if (counts["wrong"] != 0 || counts["crashed"] != 0 || counts["timeout"] != 0) return kExitFailed;
  if (counts["ok"] == 0) refuse("nothing was measured: {}", records.front().value("reason", ""));
  return kExitOk;
}

}  // namespace jagbench

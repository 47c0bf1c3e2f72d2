#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <vector>

#include "harness/cli/commands.h"
#include "harness/cli/progress.h"
#include "harness/cli/table.h"
#include "harness/model/text/record.h"
#include "harness/supervisor/advise/model_runner.h"
#include "impl/core/error.h"
#include "impl/core/named.h"

namespace jagbench {

struct LeakReport {
  std::string model;
  std::string device;
  std::string dtype;
  std::string pass;
  Entries<std::string> versions;
  std::vector<advise::Isolation> ways;
  JAGBENCH_RECORD(LeakReport, model, device, dtype, pass, versions, ways)
};

namespace {

std::string leak_report_text(const LeakReport& report) {
  std::string text = fmt::format("{}: {}, {}, {}", printable(report.model), report.device,
                                 report.dtype, report.pass);
  for (const auto& [name, version] : report.versions)
    text += fmt::format(", {} {}", name, printable(version));
  Table table({"way", "verdict", "off by", "how it runs"}, "llrl");
  std::string reasons;
  for (const advise::Isolation& each : report.ways) {
    table.add({each.way, each.verdict,
               each.difference ? fmt::format("{:.2g}", *each.difference) : "-", each.how});
    if (!each.reason.empty()) reasons += fmt::format("\n{}: {}", each.way, indented(each.reason));
  }
  return text + "\n\n" + table.text() + (reasons.empty() ? "" : reasons + '\n');
}

}  // namespace

int leaks_command(const Catalog& catalog, const Invocation& invocation) {
  const std::string model = invocation.model.value_or("");
  if (model.empty()) refuse("leaks needs --model: a Hugging Face name or folder, or a .py file");
  Invocation rest = invocation;
  const Names named = rest.take_ways();
  const Overrides flags = rest.flags(catalog);
  for (const auto& [axis, values] : flags.grid.lists) {
    if (values.size() > 1) refuse("leaks takes one value of --{}", axis->name);
  }
  const Axes axes = single_axes(catalog, flags);

  advise::ModelRunner runner(model, axes, flags.settings);
  const auto known = runner.description().packings;
  const Names ways = named.empty() ? names_of(known) : named;
  LeakReport report{model,
                    std::string(name_of(axes.device)),
                    name_of(axes.dtype),
                    name_of(axes.pass),
                    runner.description().versions,
                    {}};
  for (const std::string& way : ways) get_named(known, way, "way of running this model");
  {
    Progress progress("ways");
    for (const std::string& way : ways) {
      progress.update(report.ways.size(), ways.size(), way);
      report.ways.push_back(runner.isolation_of(get_named(known, way, "way")));
    }
  }
  fmt::print("{}", invocation.json ? dump(Json(report)) + '\n' : leak_report_text(report));

  // That a usual way of packing a stock model leaks is an answer, and nobody's fault.
  const bool must_hold = !named.empty() || runner.is_users_file();
  const auto was_left_out = [](const advise::Isolation& each) {
    return each.verdict == "unsupported" || each.verdict == "skipped";
  };
  const auto has_failed = [&](const advise::Isolation& each) {
    if (each.verdict == "leaks" || each.verdict == "wrong") return must_hold;
    return each.verdict != "isolated" && !was_left_out(each);
  };
  if (std::ranges::any_of(report.ways, has_failed)) return kExitFailed;
  const auto left_out = std::ranges::find_if(report.ways, was_left_out);
  if (left_out != report.ways.end() &&
      (!named.empty() || std::ranges::all_of(report.ways, was_left_out)))
    refuse("{} could not be checked: {}", left_out->way, printable(left_out->reason));
  return kExitOk;
}

}  // namespace jagbench

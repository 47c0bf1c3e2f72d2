#include <string>
#include "harness/cli/comparison_text.h"
#include "harness/cli/output_files.h"
#include "harness/cli/progress.h"
#include "harness/cli/table.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/plan/spec_file.h"
#include "harness/supervisor/regression/gate.h"
#include "harness/supervisor/regression/plugin_spec.h"
#include "harness/supervisor/run/records.h"
#include "harness/supervisor/workers/plugin_proxies.h"

namespace jagbench {
namespace {

double share_of(size_t part, size_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

std::string calibration_text(const Calibration& calibration) {
  const size_t runs = calibration.runs;
  Table table({"extra work in one cell", "caught"}, "rr");
  for (const auto& [slowdown, caught] : calibration.detections)
    table.add({format_share(slowdown), fmt::format("{} of {}", caught, runs)});
  return fmt::format(
      "False alarms: {} in {} runs, a rate below {:.0f}% with 95% confidence\n"
      "Unchanged cells judged the same: {:.0f}%\n\n{}\nSmallest change detected: {}\n",
      calibration.false_alarms, runs, 100 * highest_likely_rate(calibration.false_alarms, runs),
      100 * share_of(calibration.cells_same, calibration.cells_timed), table.text(),
      calibration.smallest_detectable
          ? format_share(*calibration.smallest_detectable)
          : "none up to " + format_share(calibration.detections.back().slowdown));
}

Json calibration_json(const Calibration& calibration) {
  Json detections = Json::array();
  for (const auto& [slowdown, caught] : calibration.detections)
    detections.push_back({{"slowdown", slowdown}, {"caught", caught}});
  return {
      {"runs", calibration.runs},
      {"false_alarms", calibration.false_alarms},
      {"false_alarm_rate", share_of(calibration.false_alarms, calibration.runs)},
      {"false_alarm_rate_high", highest_likely_rate(calibration.false_alarms, calibration.runs)},
      {"same_share", share_of(calibration.cells_same, calibration.cells_timed)},
      {"detections", detections},
      {"smallest_detectable", Json(calibration.smallest_detectable)}};
}

constexpr double kDefaultBudgetSeconds = 60;
constexpr int64_t kDefaultCalibrationRuns = 10;

bool is_from_plugin(const Catalog& catalog, const Change& cell) {
  const Backend* backend = find_named(catalog.backends, cell.axes.backend);
  return backend != nullptr && is_users(backend->plugin);
}

void refuse_idle_flags(const Invocation& invocation) {
  if (!invocation.calibrate) {
    if (invocation.runs) refuse("--runs applies only to --calibrate");
    return;
  }
  for (const auto& [flag, given] : {std::pair{"--base", invocation.base.has_value()},
                                    {"--base-plugin", !invocation.base_plugins.empty()},
                                    {"--inject", invocation.inject.has_value()},
                                    {"--markdown", !invocation.markdown.empty()},
                                    {"--junit", !invocation.junit.empty()},
                                    {"--strict", invocation.strict}}) {
    if (given)
      refuse("{} does not apply to --calibrate, which runs this build against itself", flag);
  }
}

/// With no spec, no op and no plug-in, it is the built-in sweep.
Spec asked_spec(const Catalog& catalog, const Invocation& invocation, const SpecText& text) {
  const Overrides flags = invocation.flags(catalog);
  if (text.name.empty() && !flags.has("op") && invocation.plugins.empty())
    return parse_spec(catalog, read_spec("ci"), flags);
  Spec spec = parse_spec(catalog, text, flags);
  for (const std::string& note : drop_missing_engines(catalog, text, flags, spec))
    fmt::print(stderr, "note: {}\n", note);
  return spec;
}

/// Empty if something of each plug-in ran, and one of their cells ran on both sides. The built-in
/// backends, against themselves, prove nothing.
std::string why_plugins_went_unjudged(const Catalog& catalog, const Comparison& comparison,
                                      PluginUsage& usage) {
  bool compared = false;
  std::string last = "the sweep has none; name its ops with --op";
  for (const Change& cell : comparison.cells) {
    usage.note(cell.axes.backend, cell.axes.op, cell.next.status.value_or(Status::unsupported),
               cell.next.status ? cell.next.reason : "only the base has " + cell.axes.op);
    if (!is_from_plugin(catalog, cell)) continue;
    compared |= cell.ratio.has_value();
    last = fmt::format("the last is {} in the base, and {} now", outcome_of(cell.base),
                       outcome_of(cell.next));
  }
  std::string unused = usage.why_unused();
  if (compared) return unused;
  return "none of the plug-in's cells ran on both sides; " + (unused.empty() ? last : unused);
}

void add_cases(CaseComparison cases, Comparison& comparison) {
  if (const size_t shared = cases.changes.size() - cases.failed(); shared > 0) {
    comparison.warnings.push_back(
        fmt::format("the base and the new version both fail {} conformance case{}", shared,
                    shared > 1 ? "s" : ""));
  }
  comparison.cases = std::move(cases);
}

int calibrate_command(const Gate& gate, const Invocation& invocation, const Comparison& first,
                      size_t runs) {
  Progress progress("runs");
  const Calibration calibration = calibrate_gate(
      gate, first, runs,
      [&](size_t done, const std::string& what) { progress.update(done, runs, what); });
  progress.update(runs, runs, "");
  fmt::print("{}", invocation.json ? dump(calibration_json(calibration)) + '\n'
                                   : calibration_text(calibration));
  return kExitOk;
}

int run_gate(const Catalog& built_in, const Invocation& invocation) {
  // This comes first, since any other refusal is written to the outputs.
  SpecText text;
  if (!invocation.operands.empty()) {
    text = read_spec(invocation.operands.front());
    require_no_overwrite(invocation, text);
    text.name = invocation.spec_source("gate");
  }
  refuse_idle_flags(invocation);
  const Catalog catalog = with_plugins(built_in, invocation.plugins);
  const double budget = !invocation.budget ? kDefaultBudgetSeconds : with_context("--budget", [&] {
    return parse_number(*invocation.budget) == 0 ? 0 : parse_positive(*invocation.budget, 1e7);
  });
  const double slowdown = !invocation.inject ? 0 : with_context("--inject", [&] {
    return parse_share(*invocation.inject);
  });
  const int64_t runs = !invocation.runs ? kDefaultCalibrationRuns : with_context("--runs", [&] {
    return parse_whole(*invocation.runs, 1, 10000);
  });
  // An unset variable in a CI script must not gate the build against itself.
  if (invocation.base == "") refuse("--base is empty");
  if (!invocation.base_plugins.empty() && invocation.plugins.empty())
    refuse("--base-plugin needs a --plugin to compare with it");

  std::optional<Catalog> of_base_plugins;
  if (!invocation.base_plugins.empty())
    of_base_plugins = with_base_plugins(catalog, invocation.base_plugins);
  const Catalog& of_base = of_base_plugins ? *of_base_plugins : catalog;
  const Catalog of_both = merged(catalog, of_base);
  const bool has_plugins = !invocation.plugins.empty();
  const PluginVersions versions{of_base, catalog};
  PluginUsage usage(catalog);
  const Spec asked = asked_spec(of_both, invocation, text);
  const Spec spec = has_plugins ? spec_for_plugins(of_both, versions, asked, usage) : asked;
  if (spec.grids.empty()) refuse("none of the plug-in's cells ran; {}", usage.why_unused());
  const Plan plan(of_both, spec);
  // It refuses a peer or a GPU that is not here.
  run_header(of_both, spec, plan, invocation.arguments);
  Gate gate{of_both, spec, plan, {&of_base, invocation.base.value_or("")}, {&catalog}, budget};
  if (invocation.base) {
    with_context("--base " + quote(*invocation.base), [&] {
      require_startable(gate.base, spec.settings.timeout);
      if (std::ranges::any_of(plan.problems(), [](const PlannedProblem& problem) {
            return problem.axes.weights.has_value();
          }))
        require_axis(gate.base, axis_of(&Axes::weights), spec.settings.timeout);
    });
  }
  for (const std::string& note : plan.notes()) fmt::print(stderr, "note: {}\n", note);

  std::optional<Progress> progress;
  gate.observer = [&](size_t look, size_t done, size_t total, const Change& cell) {
    if (done == 0) progress.emplace(look == 0 ? "pairs" : "further pairs");
    progress->update(done, total, printable(cell.axes.op + ' ' + cell.axes.backend));
  };
  Comparison comparison = gate.run({spec.seeds().front(), slowdown});
  progress.reset();
  gate.observer = nullptr;

  // A calibration has only one version, so no case could fail it.
  if (has_plugins && !invocation.calibrate) {
    const auto observer = [&](size_t done, size_t total, const std::string& next) {
      if (done == 0) progress.emplace("cases");
      progress->update(done, total, next);
    };
    add_cases(compare_cases(versions, asked, invocation.arguments.front(), usage, observer),
              comparison);
    progress.reset();
  }

  const std::string refusal =
      has_plugins ? why_plugins_went_unjudged(catalog, comparison, usage) : "";
  const bool sound = refusal.empty() && comparison.timed() > 0 &&
                     std::ranges::all_of(comparison.cells, [](const Change& cell) {
                       return cell.ratio || cell.faults().empty();
                     });
  if (invocation.calibrate && sound)
    return calibrate_command(gate, invocation, comparison, static_cast<size_t>(runs));
  return deliver(comparison, invocation, refusal);
}

}  // namespace

int gate_command(const Catalog& built_in, const Invocation& invocation) {
  return with_outputs(invocation, [&] { return run_gate(built_in, invocation); });
}

}  // namespace jagbench

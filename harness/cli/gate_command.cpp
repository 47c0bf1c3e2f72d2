#include "harness/cli/calibration_text.h"
#include "harness/cli/judging.h"
#include "harness/cli/progress.h"
#include "harness/plugins/stand_ins.h"
#include "harness/sweep/records.h"
#include "harness/text/numbers.h"

namespace jagbench {
namespace {

constexpr double kDefaultBudgetSeconds = 60;
constexpr int64_t kDefaultCalibrationRuns = 10;

bool is_from_plugin(const Catalog& catalog, const Change& cell) {
  const Backend* backend = find_named(catalog.backends, string_of(cell.axes["backend"]));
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

/// Where nothing says which ops: those of the plug-ins, or else the built-in sweep.
Spec gate_spec(const Catalog& catalog, const Catalog& of_base, const Invocation& invocation) {
  const std::string source = invocation.spec_source("gate");
  Json flags = invocation.flags(catalog);
  if (!source.empty() || flags.contains("op")) return load_spec(catalog, source, flags);
  if (invocation.plugins.empty()) return load_spec(catalog, "ci", flags);
  std::vector<Device> devices;
  for (const Json& name : flags.value("device", Json::array({"cpu"})))
    devices.push_back(parse_device(string_of(name)));
  std::vector<std::string> ops = ops_of_plugins(catalog, devices);
  // One that the new version has dropped must fail, not vanish.
  for (const std::string& op : ops_of_plugins(of_base, devices)) {
    if (std::ranges::count(ops, op) == 0) ops.push_back(op);
  }
  if (ops.empty()) refuse("none of the plug-in's cells ran: it supports no op on this device");
  flags["op"] = ops;
  return load_spec(catalog, "", flags);
}

/// Empty if one ran on both sides. The built-in backends, against themselves, prove nothing.
std::string why_no_plugin_cell_ran(const Catalog& catalog, const Comparison& comparison) {
  std::string why = "the sweep has none; name its ops with --op";
  for (const Change& cell : comparison.cells) {
    if (!is_from_plugin(catalog, cell)) continue;
    if (cell.ratio) return "";
    why = fmt::format("the last is {} in the base, and {} now", outcome_of(cell.base),
                      outcome_of(cell.next));
  }
  return "none of the plug-in's cells ran on both sides: " + why;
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

int run_gate(const Catalog& catalog, const Invocation& invocation) {
  refuse_idle_flags(invocation);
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

  const Catalog of_base = invocation.base_plugins.empty()
                              ? catalog
                              : with_base_plugins(catalog, invocation.base_plugins);
  const Catalog of_both = merged(catalog, of_base);
  const Spec spec = gate_spec(of_both, of_base, invocation);
  const Plan plan(of_both, spec);
  // It refuses a peer or a card that is not here.
  run_header(of_both, spec, plan, invocation.arguments);
  Gate gate{of_both, spec, plan, {&of_base, invocation.base.value_or("")}, {&catalog}, budget};
  if (invocation.base) {
    with_context("--base " + quote(*invocation.base),
                 [&] { require_startable(gate.base, spec.get<double>("timeout")); });
  }
  for (const std::string& note : plan.notes()) fmt::print(stderr, "note: {}\n", note);

  std::optional<Progress> progress;
  gate.observer = [&](size_t look, size_t done, size_t total, const Change& cell) {
    if (done == 0) progress.emplace(look == 0 ? "pairs" : "further pairs");
    progress->update(done, total,
                     printable(string_of(cell.axes["op"]) + ' ' + string_of(cell.axes["backend"])));
  };
  const Comparison comparison = gate.run({spec.seeds().front(), slowdown});
  progress.reset();
  gate.observer = nullptr;

  const bool has_plugin_backend = std::ranges::any_of(
      catalog.backends, [](const Backend& backend) { return is_users(backend.plugin); });
  const std::string refusal = has_plugin_backend ? why_no_plugin_cell_ran(catalog, comparison) : "";
  const bool sound = refusal.empty() && comparison.timed() > 0 &&
                     std::ranges::all_of(comparison.cells, [](const Change& cell) {
                       return cell.ratio || cell.faults().empty();
                     });
  if (invocation.calibrate && sound)
    return calibrate_command(gate, invocation, comparison, static_cast<size_t>(runs));
  return deliver(comparison, invocation, refusal);
}

}  // namespace

int gate_command(const Catalog& catalog, const Invocation& invocation) {
  return with_outputs(invocation, [&] { return run_gate(catalog, invocation); });
}

}  // namespace jagbench

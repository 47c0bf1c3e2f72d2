#include <string>
#include <vector>
#include "harness/cli/axis_labels.h"
#include "harness/cli/commands.h"
#include "harness/cli/output_files.h"
#include "harness/cli/progress.h"
#include "harness/cli/table.h"
#include "harness/model/machine.h"
#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/plan/spec_file.h"
#include "harness/supervisor/results/merge.h"
#include "harness/supervisor/results/stored_sizes.h"
#include "harness/supervisor/run/records.h"
#include "harness/supervisor/run/shard.h"
#include "harness/supervisor/run/sweep.h"
#include "harness/supervisor/slurm/submission.h"
#include "harness/supervisor/workers/plugin_proxies.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

struct PreviewTotals {
  double seconds = 0;
  size_t unmeasured = 0;
  std::optional<int64_t> peak_bytes;

  explicit PreviewTotals(const std::vector<Preview>& previews) {
    for (const Preview& preview : previews) {
      seconds += preview.seconds;
      if (preview.cell.reason.empty()) peak_bytes = std::max(peak_bytes, preview.peak_bytes);
      unmeasured += preview.cell.reason.empty() ? 0 : 1;
    }
  }
};

std::string totals_text(const std::vector<Preview>& cells) {
  const PreviewTotals totals(cells);
  std::string text = fmt::format("{} cell{}", cells.size(), cells.size() > 1 ? "s" : "");
  if (totals.unmeasured > 0)
    text += fmt::format(", of which {} would not be measured", totals.unmeasured);
  text += fmt::format(": roughly {}.", format_wait(totals.seconds));
  if (totals.peak_bytes) {
    text += fmt::format(" The largest needs {}, and {} is free here.",
                        format_bytes(static_cast<double>(*totals.peak_bytes)),
                        format_bytes(static_cast<double>(free_memory_bytes())));
  }
  return text + '\n';
}

/// The cells of `preview_sweep`, and their totals.
Json preview_json(const std::vector<Preview>& previews) {
  const PreviewTotals totals(previews);
  Json cells = Json::array();
  for (const Preview& preview : previews) {
    Json& cell = cells.emplace_back(preview.cell);
    for (const char* key : {"size_quantiles", "host", "status"}) cell.erase(key);
    cell.update({{"estimated_seconds", preview.seconds}, {"peak_bytes", preview.peak_bytes}});
  }
  return {{"estimated_seconds", totals.seconds},
          {"peak_bytes", totals.peak_bytes},
          {"cells", std::move(cells)}};
}

std::string preview_text(const std::vector<Preview>& previews) {
  AxisLabels labels;
  for (const Preview& preview : previews) labels.add(preview.cell.axes);
  Names header{"op", "sizes", "backend", "fill"};
  for (const Axis* axis : labels.further()) header.push_back(axis->key);
  header.insert(header.end(), {"time", "peak"});
  Table table(header, "lll" + std::string(header.size() - 3, 'r'));
  for (const auto& [cell, seconds, peak_bytes] : previews) {
    Names row{cell.axes.op, cell.axes.sizes, cell.axes.backend, fill_text(cell)};
    for (const Axis* axis : labels.further()) row.push_back(plain(labels.value(cell.axes, *axis)));
    if (cell.reason.empty()) {
      row.push_back(format_duration(seconds * 1e9));
      row.push_back(peak_bytes ? format_bytes(static_cast<double>(*peak_bytes)) : "-");
    } else {
      row.push_back("not measured: " + cell.reason);
    }
    table.add(std::move(row));
  }
  return table.text() + '\n' + totals_text(previews);
}

void refuse_idle_sweep_flags(const Invocation& invocation) {
  if (invocation.slurm && invocation.shard) refuse("--slurm makes its own shards; drop --shard");
  if (invocation.slurm) return;
  if (invocation.wait) refuse("--wait applies only to --slurm");
  if (!invocation.sbatch_arguments.empty()) refuse("--sbatch-arg applies only to --slurm");
}

void print_plan_notes(const Invocation& invocation, const Spec& spec, const Plan& plan) {
  for (const std::string& note : plan.notes()) fmt::print(stderr, "note: {}\n", note);
  const std::string& baseline = spec.settings.baseline;
  const auto runs_baseline = [&](const PlannedProblem& problem) {
    return std::ranges::count(problem.backends, baseline) > 0;
  };
  if (!invocation.settings.at("baseline").empty() &&
      std::ranges::none_of(plan.problems(), runs_baseline)) {
    fmt::print(stderr,
               "note: the baseline {} is not among the backends, so there are no speed-ups\n",
               baseline);
  }
}

void print_preview(const Catalog& catalog, const Spec& spec, const Plan& plan, bool as_json) {
  Progress progress("cells");
  const std::vector<Preview> cells = preview_sweep(
      catalog, spec.settings, plan, [&](const auto&... position) { progress.update(position...); });
  fmt::print("{}", as_json ? dump(preview_json(cells)) + '\n' : preview_text(cells));
}

}  // namespace

int sweep_command(const Catalog& built_in, const Invocation& invocation) {
  const Catalog catalog = with_plugins(built_in, invocation.plugins);
  refuse_idle_sweep_flags(invocation);
  std::optional<Shard> shard;
  if (invocation.shard)
    shard = with_context("--shard", [&] { return parse_shard(*invocation.shard); });
  const int64_t jobs = !invocation.slurm ? 0 : with_context("--slurm", [&] {
    return parse_whole(*invocation.slurm, 1, kMostShards);
  });
  std::optional<slurm::SubmittedInputs> submitted;
  if (invocation.submitted) submitted = slurm::read_submitted_inputs(*invocation.submitted);
  const std::string source = invocation.spec_source("sweep");
  const SpecText text = submitted ? SpecText{source, submitted->spec} : read_spec(source);
  require_no_overwrite(invocation, text);
  const Overrides flags = invocation.flags(catalog);
  Spec spec = parse_spec(catalog, text, flags);
  for (const std::string& note : drop_missing_engines(catalog, text, flags, spec))
    fmt::print(stderr, "note: {}\n", note);
  Plan plan(catalog, spec,
            submitted ? StoredSizes(submitted->stored_sizes.begin(), submitted->stored_sizes.end())
                      : StoredSizes());
  plan.require_plugins_planned(catalog);
  if (invocation.out.empty() && !invocation.dry_run)
    refuse("sweep needs --out DIR, the folder for its results");

  // The machine that only plans or submits need not have the GPU.
  const bool measures_here = !invocation.dry_run && jobs == 0;
  RunHeader header;
  if (measures_here) {
    header = run_header(catalog, spec, plan, invocation.arguments);
  } else {
    header.plugins = plugins_of(catalog, plan);
    header.settings = spec.settings;
  }
  if (const auto other =
          submitted ? which_plugin_differs(submitted->plugins, header.plugins) : std::nullopt)
    refuse("the jobs were submitted with {}", *other);
  if (shard) narrow_to_shard(catalog, spec, *shard, plan, header);
  if (!measures_here) {
    print_plan_notes(invocation, spec, plan);
    if (!invocation.dry_run) return sweep_on_slurm(invocation, text, plan, header, jobs);
    print_preview(catalog, spec, plan, invocation.json);
    return kExitOk;
  }

  if (slurm::awaits_jobs(invocation.out))
    refuse("{} is for jobs that --slurm submitted; choose another --out", quote(invocation.out));
  RunFolder folder(invocation.out, header);
  {
    const auto finished = resume_run(folder, plan, header, invocation.retry_failed);
    if (!submitted) store_sizes(plan, folder.path());
    print_plan_notes(invocation, spec, plan);
    Progress progress("cells");
    run_sweep(catalog, spec.settings, plan, finished, folder,
              [&](const auto&... position) { progress.update(position...); });
  }
  return summarise_run(folder, invocation.json);
}

int merge_command(const Catalog& /*catalog*/, const Invocation& invocation) {
  if (invocation.operands.empty()) refuse("merge needs the folders of a sweep's shards");
  if (invocation.out.empty()) refuse("merge needs --out DIR, the folder for the whole run");
  return merge_shards(invocation.operands, invocation, "");
}

int merge_shards(const Names& folders, const Invocation& invocation,
                 const std::string& if_incomplete) {
  Merger merger(folders);
  RunFolder folder(invocation.out, merger.header());
  merger.write_into(folder);
  for (const std::string& warning : merger.warnings()) fmt::print(stderr, "warning: {}\n", warning);
  if (!merger.gaps().empty()) fmt::print(stderr, "warning: {}{}\n", merger.gaps(), if_incomplete);
  const int status = summarise_run(folder, invocation.json);
  return merger.is_sound() ? status : kExitFailed;
}

}  // namespace jagbench

#include "harness/cli/commands.h"
#include "harness/cli/overwrite_guard.h"
#include "harness/cli/preview_text.h"
#include "harness/cli/progress.h"
#include "harness/cli/run_summary.h"
#include "harness/cli/slurm_sweep.h"
#include "harness/model/text/numbers.h"
#include "harness/supervisor/plan/spec_file.h"
#include "harness/supervisor/results/merge.h"
#include "harness/supervisor/run/records.h"
#include "harness/supervisor/run/resume.h"
#include "harness/supervisor/run/shard.h"
#include "harness/supervisor/run/sweep.h"
#include "harness/supervisor/slurm/submission.h"

namespace jagbench {
namespace {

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

int sweep_command(const Catalog& catalog, const Invocation& invocation) {
  refuse_idle_sweep_flags(invocation);
  std::optional<Shard> shard;
  if (invocation.shard)
    shard = with_context("--shard", [&] { return parse_shard(*invocation.shard); });
  const int64_t jobs = !invocation.slurm ? 0 : with_context("--slurm", [&] {
    return parse_whole(*invocation.slurm, 1, kMostShards);
  });
  std::optional<slurm::SubmittedInputs> submitted;
  if (invocation.submitted) submitted.emplace(*invocation.submitted);
  const std::string source = invocation.spec_source("sweep");
  const SpecText text = submitted ? submitted->spec(source) : read_spec(source);
  require_no_overwrite(invocation, text);
  const Spec spec = parse_spec(catalog, text, invocation.flags(catalog));
  Plan plan(catalog, spec);
  plan.require_plugins_planned(catalog);
  if (invocation.out.empty() && !invocation.dry_run)
    refuse("sweep needs --out DIR, the folder for its results");

  // The machine that only plans or submits need not have the GPU.
  const bool measures_here = !invocation.dry_run && jobs == 0;
  Json header = measures_here ? run_header(catalog, spec, plan, invocation.arguments)
                              : Json{{"plugins", plugins_of(catalog, plan)}, {"spec", spec}};
  if (submitted) submitted->require_unchanged_in({text, plan, header["plugins"]});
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
  Merger merger(invocation.operands);
  RunFolder folder(invocation.out, merger.header());
  merger.write_into(folder);
  for (const std::string& warning : merger.warnings()) fmt::print(stderr, "warning: {}\n", warning);
  if (!merger.gaps().empty()) fmt::print(stderr, "warning: {}\n", merger.gaps());
  const int status = summarise_run(folder, invocation.json);
  return merger.is_sound() ? status : kExitFailed;
}

}  // namespace jagbench

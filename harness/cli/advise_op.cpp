#include <algorithm>
#include <filesystem>
#include <utility>

#include "harness/cli/advise_subjects.h"
#include "harness/supervisor/advise/op_runner.h"
#include "harness/supervisor/plan/op_axes.h"
#include "harness/supervisor/plan/plan.h"
#include "harness/supervisor/plan/spec_file.h"
#include "harness/supervisor/results/stored_sizes.h"
#include "harness/supervisor/run/records.h"
#include "harness/supervisor/run/staging.h"
#include "harness/supervisor/workers/plugin_usage.h"

namespace jagbench {
namespace {

bool is_torch_peer(const std::string& backend) { return backend.starts_with("torch-"); }

/// Sets the backends to choose among, and the baseline, which is always one of them.
void choose_candidates(const Catalog& catalog, Overrides& flags) {
  Names names = flags.has("backend") ? flags.grid.values(&Axes::backend) : catalog.usual_backends();
  const auto add = [&](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  if (!flags.has("backend")) add("block-masked");
  const bool in_torch = std::ranges::all_of(names, is_torch_peer);
  if (in_torch && names.size() == 1) {
    // Compiling for every batch would take the whole budget.
    for (const Backend& backend : catalog.backends) {
      if (is_torch_peer(backend.name) && !backend.name.ends_with("compiled")) add(backend.name);
    }
  }
  if (in_torch && flags.given_settings.insert("baseline").second)
    flags.settings.baseline = "torch-padded";
  add(flags.settings.baseline);
  flags.grid = flags.grid.with(&Axes::backend, names);
}

Spec advice_spec(const Catalog& catalog, const Invocation& invocation) {
  Overrides flags = advice_flags(catalog, invocation);
  if (!flags.has("op")) refuse("advise needs --model or --op; 'jagbench list ops' has the ops");
  choose_candidates(catalog, flags);
  Spec spec = parse_spec(catalog, {}, flags);
  spec.name = "advise";
  return spec;
}

class OpSubject final : public AdviceSubject {
 public:
  OpSubject(const Catalog& catalog, const Invocation& invocation)
      : catalog_(catalog), spec_(advice_spec(catalog, invocation)), plan_(catalog, spec_) {
    plan_.require_plugins_planned(catalog);
    const PlannedProblem& planned = plan_.problems().front();
    const StagedProblem staged = stage(catalog, spec_.settings, plan_, planned);
    if (!staged.setup) refuse("{}", staged.cells.front().reason);
    axes_ = planned.axes;
    baseline_ = spec_.settings.baseline;
    const SizeSource& source = plan_.source(axes_.sizes);
    BatchSizes sizes = source.is_generator() ? plan_.batch_of(planned) : source.draw({});
    // The costs and the samplers know an item by one size, which for a decode is its keys.
    if (source.has_pairs() && sizes.sides.front().longest() > 1) {
      refuse(
          "advise takes query and key lengths only for decoding, but {} has an item of {} queries; "
          "sweep takes any",
          quote(axes_.sizes), sizes.sides.front().longest());
    }
    set_data(source, std::move(sizes));
    header_ = run_header(catalog, spec_, plan_, invocation.arguments);
    runner_.emplace(catalog, planned, *staged.setup, spec_.settings, dataset());
  }

  advise::BatchRunner& runner() override { return runner_.value(); }

  void complete(advise::Advice& advice) const override {
    advice.packing = runner_.value().packing();
    advice.buckets = runner_->bucket_boundaries(dataset());
    advice.measured.op = axes_.op;
    advice.measured.dim = axes_.dim;
    advice.measured.shape = axes_.shape.value_or(axes_.size_axes);
    advice.measured.follows_dim =
        !axes_.shape || follows_dim(catalog_.reference(axes_.op).variants.front());
    for (const advise::Advice::Option& candidate : advice.candidates) {
      const std::string maker = maker_of(candidate.backend);
      if (std::ranges::count(advice.measured.kernels, maker) == 0)
        advice.measured.kernels.push_back(maker);
    }
    for (const PluginRecord& plugin : header_.plugins)
      advice.measured.versions.insert(plugin.versions.begin(), plugin.versions.end());
  }

  advise::WayCode code_of(const std::string& /*backend*/) override { return {}; }

  void keep(const std::string& folder, const Json& advice) const override {
    keep_advice(folder, header_, advice, runner_.value().results());
    store_sizes(plan_, folder);
  }

  bool fails_for(const Cell& rejected) const override { return is_fault(rejected.status.value()); }

  void require_all_measured(const advise::Advice& advice) const override {
    PluginUsage usage(catalog_);
    for (const auto& candidate : advice.candidates) usage.note_ran(candidate.backend, axes_.op);
    for (const auto& rejection : advice.rejected)
      usage.note_not_run(rejection.backend, axes_.op, rejection.reason);
    usage.require_all_used();
  }

 private:
  /// Whose kernels they are.
  std::string maker_of(const std::string& backend) const {
    const std::string& plugin = catalog_.backend(backend).plugin;
    if (plugin.empty()) return "jagbench";
    if (is_users(plugin)) return std::filesystem::path(plugin).filename().string();
    if (is_engine(plugin)) return backend;
    return is_torch_peer(backend) ? "PyTorch" : "FBGEMM";
  }

  const Catalog& catalog_;
  Spec spec_;
  Plan plan_;
  RunHeader header_;
  std::optional<advise::OpRunner> runner_;
};

}  // namespace

std::unique_ptr<AdviceSubject> op_subject(const Catalog& catalog, const Invocation& invocation) {
  return std::make_unique<OpSubject>(catalog, invocation);
}

}  // namespace jagbench

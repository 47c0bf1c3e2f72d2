#include "harness/supervisor/plan/plan.h"

#include <fmt/ranges.h>

#include "harness/supervisor/plan/op_axes.h"
#include "harness/supervisor/plan/overrides.h"
#include "harness/supervisor/workers/plugin_usage.h"
#include "impl/core/random.h"

namespace jagbench {
namespace {

constexpr double kMostCells = 1e6;

std::string digest_of(std::string_view text) { return hex_of(stable_hash(text)); }

/// Leaves only the axes that apply on the device. One thread drives a GPU.
void fit_to_device(const Catalog& catalog, Axes& axes) {
  if (axes.device == Device::cuda_sim)
    refuse("cuda-sim is only for check: a simulator's times mean nothing");
  for (const Axis& axis : all_axes()) {
    if (axis.scope != Axis::Scope::gpu) continue;
    if (!is_gpu(axes.device)) {
      axis.member.reset(axes);
    } else if (!axis.member.is_set(axes) && !axis.fallback.empty()) {
      axis.member.assign(axes, axis.default_value(catalog));
    }
  }
  if (is_gpu(axes.device)) axes.threads = 1;
}

BatchRequest request_for(const PlannedProblem& problem) {
  const Axes& axes = problem.axes;
  return {axes.batch.items, axes.target_rows.value_or(0), axes.target_fill, axes.seed,
          problem.variant->sizes.item};
}

const ItemKind& usual_kind(const Catalog& catalog, const std::string& op) {
  return *catalog.reference(op).variants.front().sizes.item;
}

/// What columns without telling names are taken for.
const ItemKind& expected_kind(const Catalog& catalog, const Names& ops) {
  const auto takes_pairs = [&](const std::string& op) {
    return catalog.reference(op).variants.front().sizes.second_batch;
  };
  if (std::ranges::all_of(ops, takes_pairs)) return queries_and_keys();
  std::set<const ItemKind*> kinds;
  for (const std::string& op : ops) kinds.insert(&usual_kind(catalog, op));
  return kinds.size() == 1 ? **kinds.begin() : ItemKind::lengths();
}

/// Ids are stored, so this text must stay as it is.
std::string problem_id(const Axes& axes, const SizeSource& source, const SizeSource* keys) {
  std::map<std::string, std::string> sorted;
  for (const Axis& axis : all_axes()) {
    if (const Json value = axis.member.get(axes); !value.is_null()) sorted[axis.key] = dump(value);
  }
  sorted.erase("backend");
  sorted["sizes"] = source.identity();
  if (keys != nullptr) sorted["kv_sizes"] = keys->identity();
  std::string text;
  for (const auto& [key, value] : sorted) text += fmt::format("{}={}\n", key, value);
  return digest_of(text);
}

}  // namespace

Axes PlannedProblem::cell_axes(const std::string& backend) const {
  Axes cell = axes;
  cell.backend = backend;
  return cell;
}

std::string PlannedProblem::cell_id(const std::string& backend) const {
  return digest_of(id + '\n' + backend);
}

std::optional<double> PlannedProblem::own_threshold(const std::string& backend) const {
  const auto found = thresholds.find(backend);
  return found != thresholds.end() ? std::optional(found->second) : std::nullopt;
}

std::string PlannedProblem::label() const {
  return fmt::format("{} on {}{}", axes.op, printable(axes.sizes),
                     axes.target_fill ? fmt::format(" at fill {}", *axes.target_fill) : "");
}

Plan::Plan(const Catalog& catalog, const Spec& spec, StoredSizes stored)
    : settings_(spec.settings), stored_(std::move(stored)) {
  require_one_reading(settings_);
  double cells = 0;
  for (const Grid& grid : spec.grids) cells += grid.cell_count();
  if (cells > kMostCells)
    refuse("the sweep has {:.0f} cells; the most is {:.0f}", cells, kMostCells);
  for (size_t rule = 0; rule < spec.exclusions.size(); ++rule) idle_exclusions_.insert(rule);

  // Seeds go outermost, so that a problem's repeats meet the machine at different times.
  for (const uint64_t seed : spec.seeds()) {
    for (const Grid& grid : spec.grids) {
      grid.with(&Axes::seed, {seed}).for_each_problem([&](const Axes& point) {
        add(catalog, spec, grid, point);
      });
    }
  }
  positions_.clear();

  // An op that other sizes suit has lost nothing.
  for (const PlannedProblem& problem : problems_) unsuited_.erase(problem.axes.op);
  if (problems_.empty() && !unsuited_.empty()) {
    const auto& [op, sizes] = *unsuited_.begin();
    refuse("{} takes {}, but {}", op, usual_kind(catalog, op).name, contents_of(sizes));
  }
  if (problems_.empty()) refuse("the spec excludes every cell");
  if (misfits_.size() == problems_.size()) refuse("{}", misfits_.front());
  require_all_used(catalog, spec);
  size_notes_ = require_size_settings_used(spec.settings, sources_);
}

std::string Plan::contents_of(const std::string& source) const {
  return fmt::format("{} holds {}", quote(source), sources_.at(source).holds().name);
}

const SizeSource& Plan::source_named(const Catalog& catalog, const Grid& grid,
                                     const std::string& name) {
  if (const auto found = sources_.find(name); found != sources_.end()) return found->second;
  if (stored_.contains(name))
    return sources_.try_emplace(name, SourceName(name).prefix() + stored_.at(name)).first->second;
  const ItemKind& expected = expected_kind(catalog, grid.values(&Axes::op));
  return sources_.try_emplace(name, name, settings_, expected).first->second;
}

Names Plan::wanted_backends(const Spec& spec, const Grid& grid, Axes axes) {
  Names wanted;
  for (const std::string& backend : grid.values(&Axes::backend)) {
    axes.backend = backend;
    bool excluded = false;
    for (size_t rule = 0; rule < spec.exclusions.size(); ++rule) {
      if (!spec.exclusions[rule].contains(axes)) continue;
      excluded = true;
      idle_exclusions_.erase(rule);
    }
    if (!excluded) wanted.push_back(backend);
  }
  return wanted;
}

/// Lets the op refuse its parameters now, before anything is measured. A dim that it cannot divide
/// only skips the problem, since that dim may be meant for the sweep's other ops.
void Plan::vet(const Catalog& catalog, const PlannedProblem& problem) {
  InputSpec tiny = input_spec_of(problem.axes, *problem.variant, Lengths({0}));
  tiny.pass = Pass::forward;
  tiny.dtype = problem.variant->dtype_for(tiny.dtype);
  try {
    catalog.problem(tiny);
  } catch (const InputError& error) {
    tiny.dim = divisible_dim(problem.axes) * problem.variant->sizes.dim_step;
    if (const auto& case_axes = problem.variant->sizes.case_axes)
      tiny.size_axes = case_axes(tiny.dim, {});
    catalog.problem(tiny);
    misfits_.emplace_back(error.what());
  }
}

void Plan::add(const Catalog& catalog, const Spec& spec, const Grid& grid, const Axes& point) {
  const SizeSource& source = source_named(catalog, grid, point.sizes);
  const Variant* variant = variant_for(catalog.reference(point.op), source);
  if (variant == nullptr) {
    unsuited_[point.op] = point.sizes;
    return;
  }
  if (static_cast<size_t>(point.layout) >= kTimedLayouts) {
    refuse("the layout {} is only for check; a sweep takes contiguous, transposed or holes",
           quote(name_of(point.layout)));
  }

  Axes axes = fitted_to_op(point, catalog.op(point.op), *variant);
  fit_to_device(catalog, axes);
  axes.sizes_kind = source.kind();
  if (source.is_one_batch()) {
    if (axes.batch.items && grid.was_given(&Axes::batch)) whole_batches_.insert(point.sizes);
    axes.batch = {};
  }
  const SizeSource* keys = axes.kv_sizes ? &source_named(catalog, grid, *axes.kv_sizes) : nullptr;
  const bool generated = source.is_generator() || (keys != nullptr && keys->is_generator());
  if (generated && axes.batch.items) {
    axes.target_rows = axes.target_rows.value_or(variant->sizes.typical_size * *axes.batch.items);
  } else {
    for (const Axis& axis : all_axes()) {
      if (axis.scope == Axis::Scope::generators) axis.member.reset(axes);
    }
  }

  // Before the refusals, since a spec may exclude just what makes no sense.
  const Names wanted = wanted_backends(spec, grid, axes);
  if (wanted.empty()) return;
  if (axes.weights == Weights::changing) axes.weights.reset();
  if (keys != nullptr) require_keys_for(axes, source, *keys);
  if (generated && !axes.batch.items) {
    refuse("batch 'all' needs a workload or a file; give the generator {} a number",
           quote(source.is_generator() ? axes.sizes : *axes.kv_sizes));
  }

  const std::string id = problem_id(axes, source, keys);
  const auto [position, is_new] = positions_.try_emplace(id, problems_.size());
  if (is_new)
    vet(catalog,
        problems_.emplace_back(PlannedProblem{id, std::move(axes), variant, source.has_pairs()}));
  PlannedProblem& problem = problems_[position->second];
  for (const std::string& backend : wanted) {
    if (std::ranges::count(problem.backends, backend) == 0) problem.backends.push_back(backend);
    if (grid.threshold) problem.thresholds[backend] = grid.threshold->fraction;
  }
}

void Plan::require_all_used(const Catalog& catalog, const Spec& spec) {
  const auto is_ever_set = [&](const Member<Axes>& axis) {
    return std::ranges::any_of(
        problems_, [&](const PlannedProblem& problem) { return axis.is_set(problem.axes); });
  };
  for (const Axis* axis : spec.insisted) {
    if (axis->scope == Axis::Scope::generators && !is_ever_set(&Axes::target_rows))
      refuse("{} applies only to generators, and the sweep has none", axis->name);
    if (axis->scope == Axis::Scope::gpu && !uses_gpu())
      refuse("{} applies only to --device cuda", axis->name);
    if (axis->scope == Axis::Scope::some_ops && !is_ever_set(axis->member))
      idle_axes_.push_back(axis->name);
  }
  std::set<std::string> taken;
  for (const Grid& grid : spec.grids) {
    if (std::ranges::count(grid.values(&Axes::weights), std::optional(Weights::constant)) > 0)
      idle_constants_ = !is_ever_set(&Axes::weights);
    for (const std::string& op : grid.values(&Axes::op)) {
      for (const auto& entry : catalog.op(op).defaults) taken.insert(entry.first);
    }
  }
  for (const std::string& name : spec.insisted_params)
    choice_index("parameter", name, {taken.begin(), taken.end()});
}

void Plan::keep_only(const std::set<std::string>& ids) {
  std::erase_if(problems_,
                [&](const PlannedProblem& problem) { return !ids.contains(problem.id); });
}

std::vector<std::string> Plan::source_names() const {
  std::vector<std::string> names;
  names.reserve(sources_.size());
  for (const auto& [name, source] : sources_) names.push_back(name);
  return names;
}

size_t Plan::cell_count() const {
  size_t count = 0;
  for (const PlannedProblem& problem : problems_) count += problem.backends.size();
  return count;
}

bool Plan::uses_gpu() const {
  return std::ranges::any_of(
      problems_, [](const PlannedProblem& problem) { return is_gpu(problem.axes.device); });
}

void Plan::require_plugins_planned(const Catalog& catalog) const {
  PluginUsage usage(catalog);
  for (const PlannedProblem& problem : problems_) {
    for (const std::string& backend : problem.backends) usage.note_ran(backend, problem.axes.op);
  }
  usage.require_all_used();
}

std::string Plan::digest() const {
  PlanDigest digest;
  for (const PlannedProblem& problem : problems_) {
    for (const std::string& backend : problem.backends) digest.add(problem.cell_id(backend));
  }
  return digest.text();
}

std::vector<std::string> Plan::notes() const {
  Names notes;
  for (const size_t rule : idle_exclusions_)
    notes.push_back(fmt::format("exclusion {} matches no cell", rule + 1));
  notes.insert(notes.end(), size_notes_.begin(), size_notes_.end());
  for (const auto& [name, source] : sources_) {
    notes.insert(notes.end(), source.notes().begin(), source.notes().end());
  }
  std::map<std::string, std::vector<std::string>> left_out;
  for (const auto& [op, sizes] : unsuited_) left_out[sizes].push_back(op);
  for (const auto& [sizes, ops] : left_out) {
    const std::string which =
        ops.size() > 4 ? fmt::format("{} ops", ops.size())
        : ops.size() > 1
            ? fmt::format("{} and {}", fmt::join(ops.begin(), ops.end() - 1, ", "), ops.back())
            : ops[0];
    notes.push_back(fmt::format("{}, so {} {} left out", contents_of(sizes), which,
                                ops.size() > 1 ? "are" : "is"));
  }
  for (const std::string& sizes : whole_batches_)
    notes.push_back(quote(sizes) + " is one whole batch, whatever --batch says");
  for (const std::string& axis : idle_axes_)
    notes.push_back(axis + " applies to none of these ops");
  if (idle_constants_)
    notes.emplace_back(
        "no cell has constant weights, which need the forward pass of an op with weights");
  for (const PlannedProblem& problem : problems_) {
    const auto items = problem.axes.batch.items;
    const std::string& sizes = problem.axes.sizes;
    const auto missed = items ? sources_.at(sizes).missed_tail(*items) : std::nullopt;
    if (!missed) continue;
    std::string note = fmt::format("{}: {}", printable(sizes), *missed);
    if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
  }
  return notes;
}

BatchSizes Plan::batch_of(const PlannedProblem& problem) const {
  return sources_.at(problem.axes.sizes).draw(request_for(problem));
}

ProblemSetup Plan::setup_of(const PlannedProblem& problem) const {
  const Axes& axes = problem.axes;
  InputSpec input_spec = input_spec_of(axes, *problem.variant, {});
  batch_of(problem).put_into(input_spec);
  if (axes.kv_sizes) {
    BatchRequest request = request_for(problem);
    // In another order, or the longest queries would always have the most keys.
    request.seed = stable_hash(fmt::format("keys {}", request.seed));
    input_spec.widths = sources_.at(*axes.kv_sizes).draw(request).sides.front();
  }
  return {axes, std::move(input_spec)};
}

}  // namespace jagbench

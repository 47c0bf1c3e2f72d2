#include "harness/supervisor/plan/plan.h"

#include "harness/model/text/numbers.h"
#include "harness/supervisor/plan/op_axes.h"
#include "harness/supervisor/plan/size_settings.h"
#include "harness/supervisor/results/plan_digest.h"
#include "harness/supervisor/workers/plugin_usage.h"
#include "harness/worker/measure/gpu_timing.h"
#include "suites/cases/random.h"

namespace jagbench {
namespace {

constexpr double kMostCells = 1e6;

/// What a generator gives an item, on average, unless it is told.
int64_t default_size(const Variant& variant) {
  constexpr int64_t kRows = 128;
  if (variant.takes == Takes::images) return int64_t{384} * 512;
  // As many elements as other ops have at the default dim.
  return variant.takes == Takes::elements ? kRows * 256 : kRows;
}

std::string digest_of(std::string_view text) { return fmt::format("{:016x}", stable_hash(text)); }

double cells_in(const Json& grid) {
  double cells = 1;
  for (const Json& axis : grid) cells *= axis.is_array() ? static_cast<double>(axis.size()) : 1;
  return cells;
}

/// Every combination of the grid's axes but the backend, the last axis varying fastest.
template <class Visit>
void for_each_point(const Json& grid, const Visit& visit) {
  const auto points = static_cast<size_t>(cells_in(grid)) / grid["backend"].size();
  for (size_t number = 0; number < points; ++number) {
    Json point = Json::object();
    size_t stride = points;
    for (const auto& axis : grid.items()) {
      const Json& values = axis.value();
      if (!values.is_array() || axis.key() == "backend") continue;
      stride /= values.size();
      point[axis.key()] = values[number / stride % values.size()];
    }
    visit(point);
  }
}

/// Leaves only the axes that apply on the point's device. One thread drives a GPU.
void fit_to_device(Json& axes) {
  const Device device = parse_device(string_of(axes["device"]));
  if (device == Device::cuda_sim)
    refuse("cuda-sim is only for check: a simulator's times mean nothing");
  const bool on_gpu = is_gpu(device);
  axes["l2"] = on_gpu ? Json(axes.value("l2", l2_names().front())) : Json();
  axes["launch"] = on_gpu ? Json(axes.value("launch", launch_names().front())) : Json();
  if (on_gpu) axes["threads"] = 1;
}

/// Ids are stored, so this text must stay as it is. An axis that is added later must be left out
/// wherever it does not apply.
std::string problem_id(const Json& axes, const SizeSource& source, const SizeSource* keys) {
  std::map<std::string, std::string> sorted;
  for (const auto& axis : axes.items()) {
    if (!axis.value().is_null()) sorted[axis.key()] = dump(axis.value());
  }
  sorted["sizes"] = source.identity();
  if (keys != nullptr) sorted["kv_sizes"] = keys->identity();
  std::string text;
  for (const auto& [key, value] : sorted) text += fmt::format("{}={}\n", key, value);
  return digest_of(text);
}

}  // namespace

std::string PlannedProblem::cell_id(const std::string& backend) const {
  return digest_of(id + '\n' + backend);
}

std::optional<double> PlannedProblem::own_threshold(const std::string& backend) const {
  const auto found = thresholds.find(backend);
  return found != thresholds.end() ? std::optional(found->second) : std::nullopt;
}

std::string PlannedProblem::label() const {
  const Json& fill = axes["target_fill"];
  return fmt::format("{} on {}{}", string_of(axes["op"]), printable(string_of(axes["sizes"])),
                     fill.is_null() ? "" : fmt::format(" at fill {}", fill.get<double>()));
}

Plan::Plan(const Catalog& catalog, const Spec& spec)
    : size_options_(size_options(spec.json)), exclusions_(spec.json) {
  const std::vector<uint64_t> seeds = spec.seeds();
  double cells = 0;
  for (const Json& grid : spec.json["grids"]) cells += cells_in(grid) * std::ssize(seeds);
  if (cells > kMostCells)
    refuse("the sweep has {:.0f} cells; the most is {:.0f}", cells, kMostCells);
  // Seeds go outermost, so that a problem's repeats meet the machine at different times.
  for (const uint64_t seed : seeds) {
    for (const Json& grid : spec.json["grids"])
      for_each_point(grid, [&](const Json& point) { add(catalog, spec, grid, point, seed); });
  }
  positions_.clear();
  // An op that other sizes suit has lost nothing.
  for (const PlannedProblem& problem : problems_) unsuited_.erase(string_of(problem.axes["op"]));
  if (!unsuited_.empty() && (spec.ops_named || problems_.empty())) {
    const auto& [op, sizes] = *unsuited_.begin();
    refuse("{} takes {}, but {}", op, sources_.at(sizes).holds_images() ? "lengths" : "image sizes",
           contents_of(sizes));
  }
  if (problems_.empty()) refuse("the spec excludes every cell");
  for (const char* axis : {"heads", "kv_heads", "kv_sizes"}) {
    const auto has_it = [&](const PlannedProblem& problem) {
      return !problem.axes[axis].is_null();
    };
    if (spec.insisted.contains(axis) && std::ranges::none_of(problems_, has_it))
      idle_axes_.insert(axis);
  }
  require_all_used(catalog, spec);
  size_notes_ = require_size_settings_used(spec.json, sources_);
}

std::string Plan::contents_of(const std::string& source) const {
  return fmt::format("{} holds {}", quote(source),
                     sources_.at(source).holds_images() ? "image sizes" : "lengths");
}

const SizeSource& Plan::source_named(const Catalog& catalog, const Json& grid,
                                     const std::string& name) {
  const auto takes_images = [&](const Json& op) {
    return catalog.reference(string_of(op)).takes_only_images();
  };
  SizeOptions options = size_options_;
  options.expect_images = std::all_of(grid["op"].begin(), grid["op"].end(), takes_images);
  return sources_.try_emplace(name, name, options).first->second;
}

void Plan::add(const Catalog& catalog, const Spec& spec, const Json& grid, const Json& point,
               uint64_t seed) {
  const std::string& sizes = string_of(point["sizes"]);
  const SizeSource& source = source_named(catalog, grid, sizes);
  const Op& op = catalog.op(string_of(point["op"]));
  const Reference& reference = catalog.reference(op.name);
  const Variant* variant = variant_for(reference, source);
  if (variant == nullptr) {
    unsuited_[op.name] = sizes;
    return;
  }

  const std::string& layout = string_of(point["layout"]);
  if (static_cast<size_t>(parse_layout(layout)) >= kTimedLayouts) {
    refuse("the layout {} is only for check; a sweep takes contiguous, transposed or holes",
           quote(layout));
  }

  Json axes = op_axes(op, *variant, point, grid["params"]);
  const SizeSource* keys = axes["kv_sizes"].is_null()
                               ? nullptr
                               : &source_named(catalog, grid, string_of(axes["kv_sizes"]));
  fit_to_device(axes);
  axes.erase("fill");
  axes.erase("rows");
  axes["sizes_kind"] = source.kind();
  axes["target_fill"] = nullptr;
  axes["target_rows"] = nullptr;
  const bool generated = source.is_generator() || (keys != nullptr && keys->is_generator());
  if (generated && point["batch"] != "all") {
    axes["target_fill"] = point.value("fill", Json());
    axes["target_rows"] =
        point.value("rows", default_size(*variant) * point["batch"].get<int64_t>());
  }
  axes["buckets"] = spec.json["buckets"];
  axes["seed"] = seed;

  // Before the refusals, since a spec may exclude just what makes no sense.
  std::vector<std::string> wanted = grid["backend"];
  std::erase_if(wanted,
                [&](const std::string& backend) { return exclusions_.cover(axes, backend); });
  if (wanted.empty()) return;
  if (keys != nullptr) require_keys_for(op, point, source, *keys);
  if (generated && point["batch"] == "all") {
    refuse("batch 'all' needs a workload or a file; give the generator {} a number",
           quote(source.is_generator() ? sizes : keys->identity()));
  }

  const std::string id = problem_id(axes, source, keys);
  const auto [position, is_new] = positions_.try_emplace(id, problems_.size());
  if (is_new) {
    // Lets the op refuse its parameters now, before anything is measured.
    InputSpec tiny = input_spec_of(axes, *variant, Lengths({0}));
    tiny.pass = Pass::forward;
    tiny.dtype = variant->dtype_for(tiny.dtype);
    if (!spec.ops_named && !spec.heads_named) tiny.dim *= tiny.heads;
    problem_of(tiny, op, reference);
    problems_.push_back({id, std::move(axes), variant});
  }
  std::vector<std::string>& backends = problems_[position->second].backends;
  for (const std::string& backend : wanted) {
    if (std::ranges::count(backends, backend) == 0) backends.push_back(backend);
    if (grid.contains("threshold"))
      problems_[position->second].thresholds[backend] = parse_share(string_of(grid["threshold"]));
  }
}

void Plan::require_all_used(const Catalog& catalog, const Spec& spec) const {
  std::set<std::string> taken;
  for (const Json& grid : spec.json["grids"]) {
    for (const Json& op : grid["op"]) {
      for (const auto& entry : catalog.op(string_of(op)).defaults) taken.insert(entry.first);
    }
  }
  const bool generated = std::ranges::any_of(problems_, [](const PlannedProblem& problem) {
    return !problem.axes["target_rows"].is_null();
  });
  for (const std::string& axis : spec.insisted) {
    if (!generated && (axis == "fill" || axis == "rows")) {
      refuse("{} applies only to generators, and the sweep has none", axis);
    }
    if ((axis == "l2" || axis == "launch") && !uses_gpu())
      refuse("{} applies only to --device cuda", axis);
  }
  for (const std::string& name : spec.insisted_params) {
    choice_index("parameter", name, {taken.begin(), taken.end()});
  }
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
      problems_, [](const PlannedProblem& problem) { return problem.axes["device"] != "cpu"; });
}

void Plan::require_plugins_planned(const Catalog& catalog) const {
  PluginUsage usage(catalog);
  for (const PlannedProblem& problem : problems_) {
    for (const std::string& backend : problem.backends) usage.note_ran(backend, problem.axes["op"]);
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
  std::vector<std::string> notes = exclusions_.notes();
  notes.insert(notes.end(), size_notes_.begin(), size_notes_.end());
  for (const auto& [name, source] : sources_) {
    notes.insert(notes.end(), source.notes().begin(), source.notes().end());
  }
  std::map<std::string, std::vector<std::string>> left_out;
  for (const auto& [op, sizes] : unsuited_) left_out[sizes].push_back(op);
  for (const auto& [sizes, ops] : left_out) {
    const std::string which = ops.size() > 2    ? fmt::format("{} ops", ops.size())
                              : ops.size() == 2 ? ops[0] + " and " + ops[1]
                                                : ops[0];
    notes.push_back(fmt::format("{}, so {} {} left out", contents_of(sizes), which,
                                ops.size() > 1 ? "are" : "is"));
  }
  for (const std::string& axis : idle_axes_)
    notes.push_back(axis + " applies to none of these ops");
  for (const PlannedProblem& problem : problems_) {
    const Json& batch = problem.axes["batch"];
    const std::string& sizes = string_of(problem.axes["sizes"]);
    const auto missed =
        batch == "all" ? std::nullopt : sources_.at(sizes).missed_tail(batch.get<int64_t>());
    if (!missed) continue;
    std::string note = fmt::format("{}: {}", printable(sizes), *missed);
    if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
  }
  return notes;
}

ProblemSetup Plan::setup_of(const PlannedProblem& problem) const {
  const Json& axes = problem.axes;
  BatchRequest request{.items = std::nullopt,
                       .seed = axes["seed"],
                       .images = problem.variant->takes == Takes::images};
  if (axes["batch"] != "all") request.items = axes["batch"].get<int64_t>();
  if (!axes["target_rows"].is_null()) request.rows = axes["target_rows"];
  if (!axes["target_fill"].is_null()) request.fill = axes["target_fill"].get<double>();
  const BatchSizes sizes = sources_.at(string_of(axes["sizes"])).draw(request);
  InputSpec input_spec = input_spec_of(axes, *problem.variant, sizes.lengths);
  input_spec.widths = sizes.widths;
  if (!axes["kv_sizes"].is_null()) {
    // In another order, or the longest queries would always have the most keys.
    request.seed = stable_hash(fmt::format("keys {}", request.seed));
    input_spec.widths = sources_.at(string_of(axes["kv_sizes"])).draw(request).lengths;
  }
  return {std::move(input_spec),
          static_cast<Timing>(choice_index("timing", string_of(axes["timing"]), timing_names())),
          parse_layout(string_of(axes["layout"])),
          axes["threads"],
          axes["buckets"],
          axes["l2"] == "cold",
          axes["launch"] == "graph"};
}

}  // namespace jagbench

#include "harness/supervisor/regression/plugin_spec.h"

#include "harness/model/messages.h"
#include "harness/supervisor/plan/op_axes.h"
#include "harness/supervisor/workers/worker.h"

namespace jagbench {
namespace {

/// Each of `grids` once for each of `values`, with that as the only value of `axis`.
template <class T>
std::vector<Grid> split_along(const std::vector<Grid>& grids, T Axes::*axis,
                              const std::vector<T>& values) {
  std::vector<Grid> parts;
  for (const Grid& grid : grids) {
    for (const T& value : values) parts.push_back(grid.with(axis, {value}));
  }
  return parts;
}

/// A grid for each dtype, pass and value of `causal` that `grid`, which has one op, leaves open.
std::vector<Grid> modes_of(const Op& op, const Grid& grid) {
  using enum DType;
  using enum Pass;
  std::vector<Grid> modes{grid};
  const auto causal = op.defaults.find("causal");
  if (causal != op.defaults.end() && std::holds_alternative<bool>(causal->second) &&
      !grid.params.contains("causal"))
    modes.emplace_back(grid).params["causal"] = !std::get<bool>(causal->second);
  modes = split_along(modes, &Axes::dtype,
                      grid.was_given(&Axes::dtype) ? grid.values(&Axes::dtype)
                                                   : std::vector{f32, f64, bf16, f16, u8});
  return split_along(modes, &Axes::pass,
                     grid.was_given(&Axes::pass) ? grid.values(&Axes::pass)
                                                 : std::vector{forward, backward, train});
}

/// The variants that a sweep may choose: the first, and unless generators make all the sizes, the
/// first for each other number of ragged dims.
std::vector<const Variant*> swept_variants(const Reference& reference, const Grid& grid) {
  const bool only_generators = std::ranges::all_of(
      grid.values(&Axes::sizes),
      [](const std::string& name) { return find_named(generators(), name) != nullptr; });
  std::vector<const Variant*> variants;
  std::set<const ItemKind*> kinds;
  for (const Variant& variant : reference.variants) {
    if (kinds.insert(variant.sizes.item).second) variants.push_back(&variant);
    if (only_generators) break;
  }
  return variants;
}

/// The values of the axes that shape a call. A kernel may take only real widths or only small ones,
/// so there are the grid's own dims and a small one.
std::vector<Axes> probe_points(Grid mode) {
  constexpr int64_t kSmallDim = 8;
  for (auto& [axis, values] : mode.lists) {
    if (axis->declared == nullptr && axis != &axis_of(&Axes::dim) &&
        axis != &axis_of(&Axes::shape) && axis != &axis_of(&Axes::device))
      values.resize(1);
  }
  std::vector<Axes> points;
  mode.for_each_problem([&](const Axes& point) { points.push_back(point); });
  mode.with(&Axes::dim, {kSmallDim}).for_each_problem([&](const Axes& point) {
    points.emplace_back(point).dim = divisible_dim(point);
  });
  return points;
}

/// A few small calls in the mode, of those that the op itself takes.
std::vector<request::WhyUnsupported> probes_of(const Catalog& catalog, const std::string& backend,
                                               const Op& op, const Grid& mode) {
  std::vector<request::WhyUnsupported> probes;
  for (const Variant* variant : swept_variants(catalog.reference(op.name), mode)) {
    for (const Axes& point : probe_points(mode)) {
      if (!op.has(point.pass) || !variant->has(point.dtype)) break;
      for (const Lengths& lengths : {Lengths({2, 1}), Lengths({128, 128})}) {
        try {
          InputSpec input_spec =
              input_spec_of(fitted_to_op(point, op, *variant), *variant, lengths);
          catalog.problem(input_spec);
          for (const Weights weights : weights_in({mode}))
            probes.push_back({backend, input_spec, weights});
        } catch (const InputError&) {
          // The grid's parameters may be meant for another op.
        }
      }
    }
  }
  return probes;
}

/// Asks the plug-ins' backends what they support. A shared object declares nothing, and a Python
/// class may decline what it declares, so asking is the only way.
class SupportProbe {
 public:
  SupportProbe(const PluginVersions& versions, double timeout_seconds, PluginUsage& usage)
      : versions_(versions), timeout_seconds_(timeout_seconds), usage_(usage) {}

  /// Those of `modes` that either version of the backend supports. Its refusals explain why a
  /// plug-in did not run only if it was `chosen` to run.
  std::vector<Grid> supported(const std::string& backend, const std::vector<Grid>& modes,
                              bool chosen) {
    std::vector<Grid> found;
    for (const Grid& mode : modes) {
      try {
        if (supports(versions_.next, backend, mode, chosen) ||
            (versions_.differ() && supports(versions_.base, backend, mode, chosen)))
          found.push_back(mode);
      } catch (const WorkerFailure&) {
        // The cell will say what went wrong, and each further question would cost a new worker.
        found.push_back(mode);
        break;
      }
    }
    return found;
  }

 private:
  bool supports(const Catalog& catalog, const std::string& backend, const Grid& mode, bool chosen) {
    const Op* op = find_named(catalog.ops, mode.values(&Axes::op).front());
    if (op == nullptr || find_named(catalog.backends, backend) == nullptr) return false;
    return std::ranges::any_of(probes_of(catalog, backend, *op, mode), [&](const auto& probe) {
      const auto reason =
          workers_.of(catalog.plugins_for(backend, op->name)).ask(probe, timeout_seconds_).reason;
      if (reason && chosen && &catalog == &versions_.next)
        usage_.note_not_run(backend, op->name, *reason);
      return !reason;
    });
  }

  const PluginVersions& versions_;
  double timeout_seconds_;
  PluginUsage& usage_;
  Workers workers_;
};

/// Appends to `grids` what becomes of `grid`, which has one op.
void add_plugin_grids(const Catalog& catalog, const Grid& grid, SupportProbe& probe,
                      std::vector<Grid>& grids) {
  const auto is_plugins = [&](const std::string& name) {
    return is_users(catalog.backend(name).plugin);
  };
  std::vector<std::string> backends = grid.values(&Axes::backend);
  if (!grid.was_given(&Axes::backend)) std::erase_if(backends, std::not_fn(is_plugins));
  // A grid that names only built-in backends has them on the plug-ins' ops.
  const std::vector<std::string> asked =
      std::ranges::any_of(backends, is_plugins) ? backends : names_of(catalog.backends);

  const std::vector<Grid> modes = modes_of(catalog.op(grid.values(&Axes::op).front()), grid);
  std::map<std::string, std::vector<Grid>> supported;
  bool is_wanted = grid.was_given(&Axes::op);
  for (const std::string& backend : asked) {
    if (is_plugins(backend))
      supported[backend] =
          probe.supported(backend, modes, std::ranges::count(backends, backend) > 0);
    is_wanted |= !supported[backend].empty();
  }
  if (!is_wanted) return;
  for (const std::string& backend : backends) {
    std::vector<Grid>& parts = supported[backend];
    // A plug-in's backend that supports nothing keeps the usual cell, which will give its reason.
    if (parts.empty()) parts.push_back(grid);
    for (const Grid& part : parts) grids.push_back(part.with(&Axes::backend, {backend}));
  }
}

}  // namespace

Spec spec_for_plugins(const Catalog& catalog, const PluginVersions& versions, const Spec& spec,
                      PluginUsage& usage) {
  SupportProbe probe(versions, spec.settings.timeout, usage);
  Spec result = spec;
  result.grids.clear();
  for (const Grid& grid : spec.grids) {
    for (const std::string& op : grid.values(&Axes::op))
      add_plugin_grids(catalog, grid.with(&Axes::op, {op}), probe, result.grids);
  }
  return result;
}

}  // namespace jagbench

#include "harness/supervisor/regression/plugin_spec.h"

#include "harness/model/protocol.h"
#include "harness/supervisor/plan/op_axes.h"
#include "harness/supervisor/sizes/size_source.h"
#include "harness/supervisor/workers/workers.h"

namespace jagbench {
namespace {

/// Each of `grids` once for each of `values`, with that as the only value of `axis`.
std::vector<Json> split_along(const std::vector<Json>& grids, const char* axis,
                              const Json& values) {
  std::vector<Json> parts;
  for (const Json& grid : grids) {
    for (const Json& value : values) parts.emplace_back(grid)[axis] = Json::array({value});
  }
  return parts;
}

/// A grid for each dtype, pass and value of `causal` that `grid`, which has one op, leaves open.
std::vector<Json> modes_of(const Op& op, const Json& grid, const std::set<std::string>& given) {
  std::vector<Json> modes(1, grid);
  const auto causal = op.defaults.find("causal");
  if (causal != op.defaults.end() && std::holds_alternative<bool>(causal->second) &&
      !grid["params"].contains("causal"))
    modes.emplace_back(grid)["params"]["causal"] = !std::get<bool>(causal->second);
  const Json dtypes{"f32", "f64", "bf16", "f16", "u8"};
  modes = split_along(modes, "dtype", given.contains("dtype") ? grid["dtype"] : dtypes);
  return split_along(modes, "pass", given.contains("pass") ? grid["pass"] : Json(pass_names()));
}

/// The variants that a sweep may choose: the first, and for sizes of images the first that takes
/// them.
std::vector<const Variant*> swept_variants(const Reference& reference, const Json& grid) {
  std::vector<const Variant*> variants{&reference.variants.front()};
  const auto images = std::ranges::find(reference.variants, Takes::images, &Variant::takes);
  const bool only_generators = std::all_of(
      grid["sizes"].begin(), grid["sizes"].end(),
      [](const Json& name) { return find_named(generators(), string_of(name)) != nullptr; });
  if (images != reference.variants.end() && &*images != variants.front() && !only_generators)
    variants.push_back(&*images);
  return variants;
}

/// The values of the axes that shape a call. A kernel may take only real widths or only small ones,
/// so there are the grid's own dims and a small one.
std::vector<Json> probe_points(const Json& mode) {
  constexpr int64_t kSmallDim = 8;
  Json dims = mode["dim"];
  dims.push_back(kSmallDim * mode.value("heads", Json::array({1})).front().get<int64_t>());
  std::vector<Json> grids = split_along(std::vector(1, mode), "dim", dims);
  for (const char* axis : {"device", "heads", "kv_heads"}) {
    if (mode.contains(axis)) grids = split_along(grids, axis, mode[axis]);
  }
  std::vector<Json> points;
  for (const Json& grid : grids) {
    Json& point = points.emplace_back(Json{{"seed", 0}});
    for (const char* axis : {"op", "dtype", "pass", "dim", "device", "heads", "kv_heads"}) {
      if (grid.contains(axis)) point[axis] = grid[axis].front();
    }
  }
  return points;
}

/// A few small calls in the mode, of those that the op itself takes.
std::vector<InputSpec> probes_of(const Catalog& catalog, const Op& op, const Json& mode) {
  const Reference& reference = catalog.reference(op.name);
  std::vector<InputSpec> input_specs;
  if (!op.has(parse_pass(string_of(mode["pass"].front())))) return input_specs;
  for (const Variant* variant : swept_variants(reference, mode)) {
    if (!variant->has(parse_dtype(string_of(mode["dtype"].front())))) continue;
    for (const Json& point : probe_points(mode)) {
      for (const Lengths& lengths : {Lengths({2, 1}), Lengths({128, 128})}) {
        try {
          InputSpec input_spec =
              input_spec_of(op_axes(op, *variant, point, mode["params"]), *variant, lengths);
          problem_of(input_spec, op, reference);
          input_specs.push_back(std::move(input_spec));
        } catch (const InputError&) {
          // The grid's parameters may be meant for another op.
        }
      }
    }
  }
  return input_specs;
}

/// Asks the plug-ins' backends what they support. A shared object declares nothing, and a Python
/// class may decline what it declares, so asking is the only way.
class SupportProbe {
 public:
  SupportProbe(const PluginVersions& versions, double timeout_seconds, PluginUsage& usage)
      : versions_(versions), timeout_seconds_(timeout_seconds), usage_(usage) {}

  /// Those of `modes` that either version of the backend supports. Its refusals explain why a
  /// plug-in did not run only if it was `chosen` to run.
  std::vector<Json> supported(const std::string& backend, const std::vector<Json>& modes,
                              bool chosen) {
    std::vector<Json> found;
    for (const Json& mode : modes) {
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
  bool supports(const Catalog& catalog, const std::string& backend, const Json& mode, bool chosen) {
    const Op* op = find_named(catalog.ops, string_of(mode["op"].front()));
    if (op == nullptr || find_named(catalog.backends, backend) == nullptr) return false;
    return std::ranges::any_of(probes_of(catalog, *op, mode), [&](const InputSpec& input_spec) {
      const Json request{
          {"do", "declines"}, {"backend", backend}, {"input_spec", input_spec_to_json(input_spec)}};
      const Json reason =
          workers_.ask(catalog.host_of(backend, op->name), request, timeout_seconds_).at("reason");
      if (!reason.is_null() && chosen && &catalog == &versions_.next)
        usage_.note_not_run(backend, op->name, reason);
      return reason.is_null();
    });
  }

  const PluginVersions& versions_;
  double timeout_seconds_;
  PluginUsage& usage_;
  Workers workers_;
};

/// Appends to `grids` what becomes of `grid`, which has one op.
void add_plugin_grids(const Catalog& catalog, const Json& grid, const std::set<std::string>& given,
                      SupportProbe& probe, Json& grids) {
  const auto is_plugins = [&](const std::string& name) {
    return is_users(catalog.backend(name).plugin);
  };
  std::vector<std::string> backends = grid["backend"];
  if (!given.contains("backend")) std::erase_if(backends, std::not_fn(is_plugins));
  // A grid that names only built-in backends has them on the plug-ins' ops.
  const std::vector<std::string> asked =
      std::ranges::any_of(backends, is_plugins) ? backends : names_of(catalog.backends);

  const std::vector<Json> modes = modes_of(catalog.op(string_of(grid["op"].front())), grid, given);
  std::map<std::string, std::vector<Json>> supported;
  bool is_wanted = given.contains("op");
  for (const std::string& backend : asked) {
    if (is_plugins(backend))
      supported[backend] =
          probe.supported(backend, modes, std::ranges::count(backends, backend) > 0);
    is_wanted |= !supported[backend].empty();
  }
  if (!is_wanted) return;
  for (const std::string& backend : backends) {
    std::vector<Json>& parts = supported[backend];
    // A plug-in's backend that supports nothing keeps the usual cell, which will give its reason.
    if (parts.empty()) parts.push_back(grid);
    for (const Json& part : split_along(parts, "backend", Json::array({backend})))
      grids.push_back(part);
  }
}

}  // namespace

Spec spec_for_plugins(const Catalog& catalog, const PluginVersions& versions, const Spec& spec,
                      PluginUsage& usage) {
  SupportProbe probe(versions, spec.get<double>("timeout"), usage);
  Spec result = spec;
  Json& grids = result.json["grids"] = Json::array();
  result.given_axes.clear();
  for (size_t number = 0; const Json& grid : spec.json["grids"]) {
    const std::set<std::string>& given = spec.given_axes[number++];
    for (const Json& part : split_along(std::vector(1, grid), "op", grid["op"]))
      add_plugin_grids(catalog, part, given, probe, grids);
    result.given_axes.resize(grids.size(), given);
  }
  return result;
}

}  // namespace jagbench

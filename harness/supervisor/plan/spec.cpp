#include "harness/supervisor/plan/spec.h"

#include <filesystem>

#include "harness/model/text/text_file.h"
#include "harness/supervisor/plan/linked_axes.h"
#include "harness/supervisor/plan/settings.h"
#include "harness/supervisor/plan/size_settings.h"
#include "harness/supervisor/sizes/size_source.h"
#include "suites/embedded.h"

namespace jagbench {
namespace {

namespace fs = std::filesystem;

/// A spec and its size files travel together, so its paths start from its own folder.
void find_from(const fs::path& folder, Json& sources) {
  for (Json& source : sources) {
    const std::string& name = string_of(source);
    std::error_code error;
    const bool is_path = SizeSource::looks_like_path(name) || fs::exists(folder / name, error);
    if (is_path && !SizeSource::is_builtin(name)) source = (folder / name).string();
  }
}

/// The settings in one object of a spec: its top level, or a grid.
Json parse_level(const Catalog& catalog, const Json& level, bool top, const fs::path& folder) {
  std::vector<std::string> known{"params", "tie"};
  if (top)
    known.insert(known.end(), {"$schema", "name", "description", "lenient", "grids", "exclude"});
  if (!top && level.contains("exclude"))
    refuse("'exclude' is for the whole sweep, and belongs at the top level");
  for (const Setting& setting : settings()) {
    if (top || setting.is_axis || setting.name == "threshold") {
      known.push_back(setting.name);
    } else if (level.contains(setting.name)) {
      refuse("{} is for the whole sweep, and belongs at the top level", quote(setting.name));
    }
  }
  require_keys(level, "key", known);

  Json parsed = Json::object();
  for (const Setting& setting : settings()) {
    if (!level.contains(setting.name)) continue;
    parsed[setting.name] = parse_key(catalog, setting, level[setting.name]);
    if (setting.names_sources()) find_from(folder, parsed[setting.name]);
  }
  if (level.contains("params")) {
    with_context("params", [&] { params_from_json(level["params"]); });
    parsed["params"] = level["params"];
  }
  return parsed;
}

/// One rule, or a list of them.
Json parse_exclusions(const Catalog& catalog, const Json& given, const fs::path& folder) {
  std::vector<std::string> known = axis_names();
  known.emplace_back("seed");
  Json rules = Json::array();
  for (const Json& rule : given.is_object() ? Json::array({given}) : list_of(given)) {
    require_keys(rule, "axis", known);
    if (rule.empty()) refuse("a rule names no axis, and would leave no cell");
    Json& parsed = rules.emplace_back(parse_level(catalog, rule, true, folder));
    if (parsed.contains("seed") && !parsed["seed"].is_array())
      parsed["seed"] = Json::array({parsed["seed"]});
  }
  return rules;
}

struct ParsedFile {
  std::string name;
  std::string description;
  bool lenient = false;
  Json top = Json::object();
  std::vector<Json> grids = std::vector<Json>(1, Json::object());
  Json exclusions = Json::array();
  std::set<std::string> tied_axes{};
};

ParsedFile parse_file(const Catalog& catalog, std::string_view text, const fs::path& path) {
  const Json json = parse_json(text);
  ParsedFile file;
  file.top = parse_level(catalog, json, true, path.parent_path());
  const auto text_of = [&](const char* key, const std::string& otherwise) {
    return json.contains(key) ? with_context(key, [&] { return string_of(json[key]); }) : otherwise;
  };
  file.name = text_of("name", path.stem().string());
  file.description = text_of("description", "");
  file.lenient =
      json.contains("lenient") && with_context("lenient", [&] { return bool_of(json["lenient"]); });
  if (json.contains("exclude")) {
    file.exclusions = with_context(
        "exclude", [&] { return parse_exclusions(catalog, json["exclude"], path.parent_path()); });
  }
  file.grids.clear();
  const auto add_grid = [&](const Json& grid) {
    // Whole, so that a stray key is named before a tie misses it.
    parse_level(catalog, grid, false, path.parent_path());
    std::set<std::string> tied;
    for (const Json& step : with_context("tie", [&] { return untied(json, grid, tied); }))
      file.grids.push_back(parse_level(catalog, step, false, path.parent_path()));
    file.tied_axes.merge(tied);
  };
  if (!json.contains("grids")) {
    add_grid(Json::object());
    return file;
  }
  if (with_context("grids", [&] { return list_of(json["grids"]).empty(); })) {
    refuse("grids: the list is empty");
  }
  for (size_t number = 0; const Json& grid : json["grids"])
    with_context(fmt::format("grid {}", ++number), [&] { add_grid(grid); });
  return file;
}

ParsedFile parse_source(const Catalog& catalog, const SpecText& source) {
  if (source.name.empty()) return {};
  ParsedFile file = with_context(printable(source.name),
                                 [&] { return parse_file(catalog, source.text, source.name); });
  file.lenient = file.lenient || find_named(embedded_sweeps(), source.name) != nullptr;
  return file;
}

void add_keys(const Json& object, std::set<std::string>& keys) {
  for (const auto& entry : object.items()) keys.insert(entry.key());
}

Json defaults(const Catalog& catalog) {
  Json values{{"op", names_of(catalog.ops)},
              {"backend", catalog.usual_backends()},
              {"params", Json::object()}};
  for (const Setting& setting : settings()) {
    if (setting.fallback.empty()) continue;
    values[setting.name] = parse_key(catalog, setting, setting.fallback);
  }
  return values;
}

/// Takes from a grid what flags have left without a use, so that the stored spec is not refused for
/// it. `own` is what the grid itself gave.
void drop_overridden(const Catalog& catalog, const Json& flags, const Json& own, Json& grid) {
  const auto any_of = [&](const char* axis, const auto& holds) {
    return grid.contains(axis) &&
           std::any_of(grid[axis].begin(), grid[axis].end(),
                       [&](const Json& value) { return holds(string_of(value)); });
  };
  const auto is_generator = [](const std::string& name) {
    return find_named(generators(), name) != nullptr;
  };
  if (flags.contains("sizes") && !any_of("sizes", is_generator) &&
      !any_of("kv_sizes", is_generator)) {
    for (const char* axis : {"fill", "rows"}) grid.erase(axis);
  }
  for (const char* axis : {"l2", "launch"}) {
    if (any_of("device", [](const std::string& name) { return name != "cpu"; })) break;
    if (own.contains(axis) && !flags.contains("device"))
      refuse("{} applies only to --device cuda, and its grid is on the cpu", axis);
    grid.erase(axis);
  }
  const Json params = flags.contains("op") ? grid["params"] : Json::object();
  for (const auto& param : params.items()) {
    const auto takes_it = [&](const std::string& op) {
      return catalog.op(op).defaults.contains(param.key());
    };
    if (!any_of("op", takes_it)) grid["params"].erase(param.key());
  }
}

/// Takes from a spec the settings for its own files, where flags have left it none to read.
void drop_idle_size_settings(const Json& flags, Json& spec) {
  if (!flags.contains("sizes") && !flags.contains("kv_sizes")) return;
  bool has_file = false;
  bool has_workload = false;
  for (const Json& grid : spec["grids"]) {
    for (const char* axis : {"sizes", "kv_sizes"}) {
      for (const Json& name : grid.value(axis, Json::array())) {
        has_file = has_file || !SizeSource::is_builtin(name);
        has_workload = has_workload || find_named(generators(), string_of(name)) == nullptr;
      }
    }
  }
  for (const std::string name : kSizeSettings) {
    if (!flags.contains(name) && !(name == "max_length" ? has_workload : has_file))
      spec.erase(name);
  }
}

/// Adds a grid that was given no dtype. Its image ops go in one of their own, as u8.
void add_with_default_dtypes(const Catalog& catalog, const Json& grid, Json& grids) {
  for (const bool images : {false, true}) {
    Json part = grid;
    part["op"].clear();
    for (const Json& op : grid["op"]) {
      if (catalog.reference(string_of(op)).takes_only_images() == images) part["op"].push_back(op);
    }
    if (images) part["dtype"] = Json::array({"u8"});
    if (!part["op"].empty()) grids.push_back(std::move(part));
  }
}

}  // namespace

std::vector<uint64_t> Spec::seeds() const {
  const Json& seed = json["seed"];
  return seed.is_array() ? seed.get<std::vector<uint64_t>>() : std::vector{seed.get<uint64_t>()};
}

SpecText read_spec(const std::string& source) {
  if (source.empty()) return {};
  if (const EmbeddedFile* builtin = find_named(embedded_sweeps(), source))
    return {source, std::string(builtin->text)};
  std::error_code error;
  if (!SizeSource::looks_like_path(source) && !fs::exists(source, error))
    refuse_unknown("sweep", source, names_of(embedded_sweeps()));
  return {source, read_text_file(source)};
}

std::vector<std::string> size_files_of(const SpecText& source) {
  std::vector<std::string> files;
  const auto add = [&](std::string_view name) {
    if (!SizeSource::is_builtin(std::string(name)))
      files.push_back(fs::path(source.name).parent_path() / name);
  };
  try {
    const Json leaves = parse_json(source.text).flatten();
    for (const auto& leaf : leaves.items()) {
      const bool is_label = leaf.key() == "/name" || leaf.key() == "/description";
      if (leaf.value().is_string() && !is_label) add(string_of(leaf.value()));
    }
  } catch (const InputError&) {
    // Text that is not JSON has no keys to go by, so anything between quotes may be a path.
    std::ranges::for_each(split(source.text, '"'), add);
  }
  return files;
}

Spec load_spec(const Catalog& catalog, const std::string& source, const Json& flags) {
  return parse_spec(catalog, read_spec(source), flags);
}

Spec parse_spec(const Catalog& catalog, const SpecText& source, const Json& flags) {
  const ParsedFile file = parse_source(catalog, source);
  for (const std::string& axis : file.tied_axes) {
    if (flags.value(axis, Json()).size() > 1)
      refuse("{} ties {} to another axis, so its flag takes one value", quote(source.name), axis);
  }
  Spec spec{{{"name", file.name}, {"description", file.description}}};
  spec.heads_named = flags.contains("heads") || flags.contains("kv_heads");
  Json grids = Json::array();
  const Json fallbacks = defaults(catalog);
  for (const Json& own : file.grids) {
    Json merged = fallbacks;
    const auto given = [&](const char* key) {
      return file.top.contains(key) || own.contains(key) || flags.contains(key);
    };
    spec.ops_named = spec.ops_named || flags.contains("op") || (given("op") && !file.lenient);
    for (const Json* layer : {&file.top, &own, &flags}) {
      merged.merge_patch(*layer);
      if (layer == &flags || !flags.contains("sizes")) add_keys(*layer, spec.insisted);
      if (layer->contains("params") && (layer == &flags || !flags.contains("op"))) {
        add_keys((*layer)["params"], spec.insisted_params);
      }
    }
    Json grid = Json::object();
    for (const Setting& setting : settings()) {
      if (!merged.contains(setting.name)) continue;
      (setting.is_axis ? grid : spec.json)[setting.name] = merged[setting.name];
    }
    grid["params"] = merged["params"];
    if (own.contains("threshold")) grid["threshold"] = own["threshold"];
    drop_overridden(catalog, flags, own, grid);
    given("dtype") ? grids.push_back(std::move(grid))
                   : add_with_default_dtypes(catalog, grid, grids);
    std::set<std::string> given_axes;
    for (const std::string& axis : axis_names()) {
      if (given(axis.c_str())) given_axes.insert(axis);
    }
    spec.given_axes.resize(grids.size(), given_axes);
  }
  for (const char* axis : {"l2", "launch"}) {
    if (flags.contains("device") && !flags.contains(axis)) spec.insisted.erase(axis);
  }
  // A grid's own is for its cells alone, and stands whatever the flag says.
  spec.json.erase("threshold");
  for (const Json* layer : {&file.top, &flags}) {
    if (layer->contains("threshold")) spec.json["threshold"] = (*layer)["threshold"];
  }
  if (!spec.ops_named) spec.json["lenient"] = true;
  if (!file.exclusions.empty()) spec.json["exclude"] = file.exclusions;
  spec.json["grids"] = std::move(grids);
  drop_idle_size_settings(flags, spec.json);
  return spec;
}

}  // namespace jagbench

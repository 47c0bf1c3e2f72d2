#include "harness/supervisor/plan/spec_file.h"

#include <filesystem>

#include <set>
#include "harness/model/text/json.h"
#include "harness/model/text/text_file.h"
#include "harness/supervisor/sizes/size_source.h"
#include "harness/supervisor/workers/plugin_proxies.h"
#include "suites/embedded.h"

namespace jagbench {
namespace {

/// Each is stored in run.json.
constexpr size_t kMostTiedGrids = 10'000;

/// One list of axes, or a list of such lists.
std::vector<Json> ties_in(const Json& level) {
  if (!level.contains("tie")) return {};
  const Json& given = list_of(level["tie"]);
  if (!given.empty() && given.front().is_array()) return {given.begin(), given.end()};
  return std::vector<Json>(1, given);
}

/// By axis, its values: as many for each.
Json tied_values(const Json& tie, const Json& top, const Json& grid, std::set<std::string>& tied) {
  if (list_of(tie).size() < 2) refuse("{} does not name two axes", dump(tie));
  Json values = Json::object();
  for (const Json& entry : tie) {
    const std::string& axis = string_of(entry);
    choice_index("axis", axis, swept_axis_names());
    if (!tied.insert(axis).second) refuse("{} is tied twice", axis);
    values[axis] = grid.value(axis, top.value(axis, Json()));
    if (!values[axis].is_array() || values[axis].empty()) refuse("{} has no list of values", axis);
    if (values[axis].size() != values.front().size()) {
      refuse("{} has {} values, but {} has {}", string_of(tie.front()), values.front().size(), axis,
             values[axis].size());
    }
  }
  return values;
}

/// `grid` once for each step of its ties and of `top`'s, with one value for each tied axis. Both
/// are objects as the user wrote them, since parsing an axis drops the values that repeat.
/// Those axes go into `tied`, which starts empty.
std::vector<Json> untied(const Json& top, const Json& grid, std::set<std::string>& tied) {
  std::vector<Json> grids(1, grid);
  grids.front().erase("tie");
  for (const Json* level : {&top, &grid}) {
    for (const Json& tie : ties_in(*level)) {
      const Json values = tied_values(tie, top, grid, tied);
      const size_t steps = values.front().size();
      if (grids.size() * steps > kMostTiedGrids)
        refuse("the ties have over {} steps between them", kMostTiedGrids);
      std::vector<Json> stepped;
      for (Json& earlier : grids) {
        for (const auto& axis : values.items()) earlier.erase(axis.key());
        for (size_t step = 0; step < steps; ++step) {
          Json& one = stepped.emplace_back(earlier);
          for (const auto& axis : values.items()) one[axis.key()] = axis.value()[step];
        }
      }
      grids = std::move(stepped);
    }
  }
  return grids;
}

namespace fs = std::filesystem;

/// A spec and its size files travel together, so its paths start from its own folder.
void find_from(const fs::path& folder, Overrides& parsed) {
  const auto is_there = [&](const std::string& name) {
    std::error_code error;
    return fs::exists(folder / name, error);
  };
  const auto located = [&](const std::string& name) {
    const bool is_path = SizeSource::looks_like_path(name) || is_there(name);
    return is_path && !SizeSource::is_builtin(name) ? (folder / name).string() : name;
  };
  const auto found = [&](const std::string& name) {
    const SourceName parts(name);
    return is_there(name) || parts.rest.empty() ? located(name)
                                                : parts.prefix() + located(parts.rest);
  };
  const auto find_all = [&]<class T>(T Axes::*axis) {
    std::vector<T> sources = parsed.grid.values(axis);
    for (T& source : sources) source = found(std::optional<std::string>(source).value_or(""));
    if (!sources.empty()) parsed.grid = parsed.grid.with(axis, sources);
  };
  find_all(&Axes::sizes);
  find_all(&Axes::kv_sizes);
  // A Hugging Face name has a slash too, so only what is there counts as a path.
  std::optional<std::string>& tokenizer = parsed.settings.tokenizer;
  if (tokenizer && tokenizer != "chars" && tokenizer != "words" && is_there(*tokenizer))
    tokenizer = (folder / *tokenizer).string();
}

/// The settings in one object of a spec: its top level, or a grid.
Overrides parse_level(const Catalog& catalog, const Json& level, bool top, const fs::path& folder) {
  Names known{"params", "tie"};
  // Stored runs of format 1 may have "lenient", which changes nothing.
  if (top)
    known.insert(known.end(), {"$schema", "name", "description", "lenient", "grids", "exclude"});
  if (!top && level.contains("exclude"))
    refuse("'exclude' is for the whole sweep, and belongs at the top level");
  for (const Setting& setting : settings()) {
    if (top || setting.is_swept() || setting.name == "threshold") {
      known.push_back(setting.name);
    } else if (level.contains(setting.name)) {
      refuse("{} is for the whole sweep, and belongs at the top level", quote(setting.name));
    }
  }
  require_keys(level, "key", known);

  Overrides parsed;
  for (const Setting& setting : settings()) {
    if (level.contains(setting.name)) parsed.read_key(catalog, setting, level[setting.name]);
  }
  find_from(folder, parsed);
  if (level.contains("params"))
    parsed.grid.params = with_context("params", [&] { return params_from_json(level["params"]); });
  return parsed;
}

/// One rule, or a list of them.
std::vector<Grid> parse_exclusions(const Catalog& catalog, const Json& given,
                                   const fs::path& folder) {
  Names known = swept_axis_names();
  known.emplace_back("seed");
  std::vector<Grid> rules;
  for (const Json& rule : given.is_object() ? Json::array({given}) : list_of(given)) {
    require_keys(rule, "axis", known);
    if (rule.empty()) refuse("a rule names no axis, and would leave no cell");
    rules.push_back(parse_level(catalog, rule, true, folder).grid);
  }
  return rules;
}

struct ParsedFile {
  std::string name;
  std::string description;
  Overrides top;
  std::vector<Overrides> grids;
  std::vector<Grid> exclusions;
  std::set<std::string> tied_axes;
};

ParsedFile parse_file(const Catalog& catalog, std::string_view text, const fs::path& path) {
  const Json json = parse_json(text);
  const fs::path folder = path.parent_path();
  ParsedFile file;
  file.top = parse_level(catalog, json, true, folder);
  const auto text_of = [&](const char* key, const std::string& otherwise) {
    return json.contains(key) ? with_context(key, [&] { return string_of(json[key]); }) : otherwise;
  };
  file.name = text_of("name", path.stem().string());
  file.description = text_of("description", "");
  if (json.contains("exclude"))
    file.exclusions =
        with_context("exclude", [&] { return parse_exclusions(catalog, json["exclude"], folder); });

  const auto add_grid = [&](const Json& grid) {
    // Whole, so that a stray key is named before a tie misses it.
    parse_level(catalog, grid, false, folder);
    std::set<std::string> tied;
    for (const Json& step : with_context("tie", [&] { return untied(json, grid, tied); }))
      file.grids.push_back(parse_level(catalog, step, false, folder));
    file.tied_axes.merge(tied);
  };
  if (!json.contains("grids")) {
    add_grid(Json::object());
    return file;
  }
  if (with_context("grids", [&] { return list_of(json["grids"]).empty(); }))
    refuse("grids: the list is empty");
  for (size_t number = 0; const Json& grid : json["grids"])
    with_context(fmt::format("grid {}", ++number), [&] { add_grid(grid); });
  return file;
}

Names sources_in(const Grid& grid) {
  Names sources = grid.values(&Axes::sizes);
  for (const auto& keys : grid.values(&Axes::kv_sizes)) sources.push_back(keys.value());
  return sources;
}

/// Takes from a grid what flags have left without a use, so that the stored spec is not refused for
/// it. `own` is what the grid itself gave.
void drop_overridden(const Catalog& catalog, const Overrides& flags, const Overrides& own,
                     Grid& grid) {
  const bool lost_generators =
      flags.has("sizes") && std::ranges::none_of(sources_in(grid), SizeSource::names_generator);
  const bool on_cpu = std::ranges::none_of(grid.values(&Axes::device), is_gpu);
  for (const Axis& axis : all_axes()) {
    const bool lacks_gpu = axis.scope == Axis::Scope::gpu && on_cpu;
    if (lacks_gpu && own.has(axis.name) && !flags.has("device"))
      refuse("{} applies only to --device cuda, and its grid is on the cpu", axis.name);
    if (lacks_gpu || (axis.scope == Axis::Scope::generators && lost_generators))
      grid.lists.erase(&axis);
  }
  if (!flags.has("op")) return;
  const Names ops = grid.values(&Axes::op);
  std::erase_if(grid.params, [&](const auto& param) {
    return std::ranges::none_of(
        ops, [&](const std::string& op) { return catalog.op(op).defaults.contains(param.first); });
  });
}

/// Takes from a spec the settings for its own files, where flags have left it none to read.
void drop_idle_size_settings(const Overrides& flags, Spec& spec) {
  if (!flags.has("sizes") && !flags.has("kv_sizes")) return;
  bool has_file = false;
  bool has_workload = false;
  for (const Grid& grid : spec.grids) {
    for (const std::string& name : sources_in(grid)) {
      has_file = has_file || SizeSource::file_of(name);
      has_workload =
          has_workload || !(SizeSource::names_generator(name) || is_batch_notation(name));
    }
  }
  for (const std::string name : kSizeSettings) {
    if (!flags.has(name) && !(name == "max_length" ? has_workload : has_file))
      setting_named(name).member.reset(spec.settings);
  }
}

/// Adds a grid that was given no dtype, as one grid for each dtype that its ops usually have.
void add_with_usual_dtypes(const Catalog& catalog, const Grid& grid, std::vector<Grid>& grids) {
  std::map<DType, Names> ops;
  for (const std::string& op : grid.values(&Axes::op))
    ops[catalog.reference(op).variants.front().sizes.usual_dtype].push_back(op);
  for (const auto& [dtype, names] : ops)
    grids.push_back(grid.with(&Axes::op, names).with(&Axes::dtype, {dtype}));
}

/// Notes what `layer` gives as insisted on, unless flags have overridden what it was meant for.
void insist_on(const Overrides& layer, const Overrides& flags, Spec& spec) {
  for (const Axis* axis : layer.grid.given) {
    const bool overridden =
        flags.has("sizes") || (axis->scope == Axis::Scope::gpu && flags.has("device"));
    if (&layer == &flags || !overridden) spec.insisted.insert(axis);
  }
  for (const auto& param : layer.grid.params) {
    if (&layer == &flags || !flags.has("op")) spec.insisted_params.insert(param.first);
  }
}

}  // namespace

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
    // Beside the spec, a file may have the whole name, or what follows its mix.
    for (const std::string& file :
         std::set{std::string(name), SourceName(std::string(name)).rest}) {
      if (!SizeSource::is_builtin(file))
        files.push_back(fs::path(source.name).parent_path() / file);
    }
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

Spec parse_spec(const Catalog& catalog, const SpecText& source, const Overrides& flags) {
  const ParsedFile file = with_context(printable(source.name), [&] {
    return parse_file(catalog, source.name.empty() ? "{}" : source.text, source.name);
  });
  for (const auto& [axis, values] : flags.grid.lists) {
    if (values.size() > 1 && file.tied_axes.contains(axis->name))
      refuse("{} ties {} to another axis, so its flag takes one value", quote(source.name),
             axis->name);
  }

  Overrides whole = file.top;
  whole.override_with(flags);
  Spec spec{file.name, file.description, whole.settings, {}, file.exclusions};
  const Overrides defaults = default_axes(catalog);
  for (const Overrides& own : file.grids) {
    Overrides merged = defaults;
    for (const Overrides* layer : {&file.top, &own, &flags}) {
      merged.override_with(*layer);
      insist_on(*layer, flags, spec);
    }
    merged.grid.threshold = own.settings.threshold;
    drop_overridden(catalog, flags, own, merged.grid);
    merged.has("dtype") ? spec.grids.push_back(merged.grid)
                        : add_with_usual_dtypes(catalog, merged.grid, spec.grids);
  }
  drop_idle_size_settings(flags, spec);
  return spec;
}

Names drop_missing_engines(const Catalog& catalog, const SpecText& source, const Overrides& flags,
                           Spec& spec) {
  if (flags.has("backend") || find_named(embedded_sweeps(), source.name) == nullptr) return {};
  std::set<std::string> missing;
  for (const Grid& grid : spec.grids)
    std::ranges::copy(grid.values(&Axes::backend), std::inserter(missing, missing.end()));
  std::erase_if(missing, [&](const auto& name) { return !lacks_engine(catalog.backend(name)); });
  if (missing.empty()) return {};
  for (Grid& grid : spec.grids) {
    Names kept = grid.values(&Axes::backend);
    std::erase_if(kept, [&](const std::string& name) { return missing.contains(name); });
    grid = grid.with(&Axes::backend, kept);
  }
  Names notes;
  for (const std::string& name : missing)
    notes.push_back("an engine is left out: " + what_peer_lacks(name));
  return notes;
}

}  // namespace jagbench

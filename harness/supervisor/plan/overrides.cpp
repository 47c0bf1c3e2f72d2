#include "harness/supervisor/plan/overrides.h"

#include <filesystem>

#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "harness/model/text/text_file.h"
#include "harness/supervisor/plan/shape_lists.h"
#include "impl/core/named.h"

namespace jagbench {

namespace {

constexpr std::array kClashingSettings{
    std::pair{"column", "count_by"},  std::pair{"column", "span"},
    std::pair{"count_by", "span"},    std::pair{"count_by", "tokenizer"},
    std::pair{"count_by", "offsets"}, std::pair{"span", "tokenizer"},
    std::pair{"span", "offsets"},     std::pair{"tokenizer", "offsets"}};

bool is_on(const Settings& values, const std::string& name) {
  return name == "offsets" ? values.offsets.value_or(false)
                           : setting_named(name).member.is_set(values);
}

std::vector<NamedSizes> shapes_in(const Grid& grid) {
  std::vector<NamedSizes> shapes;
  for (const auto& shape : grid.values(&Axes::shape))
    shapes.push_back(shape.value_or(NamedSizes()));
  return shapes;
}

void set_shapes(Grid& grid, const std::vector<NamedSizes>& shapes) {
  grid =
      grid.with(&Axes::shape, std::vector<std::optional<NamedSizes>>(shapes.begin(), shapes.end()));
  grid.given.insert(&axis_of(&Axes::shape));
}

}  // namespace

bool Overrides::has(const std::string& name) const {
  const Axis* axis = find_named(all_axes(), name);
  return axis != nullptr ? grid.given.contains(axis) : given_settings.contains(name);
}

void Overrides::read_values(const Catalog& catalog, const Setting& setting, Names texts) {
  if (texts.empty()) refuse("there is no value");
  if (setting.axis == &axis_of(&Axes::shape)) return set_shapes(grid, parse_shapes(catalog, texts));
  // Two columns are one value, however they were given.
  if ((setting.name == "column" || setting.name == "span") && texts.size() == 2)
    texts = {texts[0] + ',' + texts[1]};
  if (!setting.takes_list() && texts.size() > 1) refuse("there can be only one value");
  const auto parsed = setting.axis != nullptr ? setting.axis->member.parsed : setting.member.parsed;
  std::vector<std::any> values;
  std::set<std::string> seen;
  for (const std::string& text : texts) {
    const Json value = setting.domain.parse(catalog, text);
    if (seen.insert(dump(value)).second) values.push_back(parsed(value));
  }
  if (setting.axis == nullptr) {
    given_settings.insert(setting.name);
    return setting.member.assign(settings, values.front());
  }
  grid.lists[setting.axis] = std::move(values);
  grid.given.insert(setting.axis);
}

void Overrides::read_flag(const Catalog& catalog, const Setting& setting, const Names& texts) {
  std::vector<std::string> values;
  for (const std::string& text : texts) {
    std::error_code error;
    // A file's name may have a comma in it.
    if (!setting.takes_list() ||
        (setting.names_sources() && std::filesystem::exists(text, error))) {
      values.push_back(text);
      continue;
    }
    for (const std::string_view value : split(text, ',')) {
      if (!values.empty() && value.size() == 3 && value[0] == '0' && value[1] != '.' &&
          parse_number(value)) {
        refuse("{}: {} has a thousands separator, but commas make lists", setting.flag(),
               quote(text));
      }
      values.emplace_back(trim(value));
    }
  }
  with_context(setting.flag(), [&] { read_values(catalog, setting, values); });
}

void Overrides::read_key(const Catalog& catalog, const Setting& setting, const Json& value) {
  Names texts;
  for (const Json& one : value.is_array() ? value : Json::array({value}))
    texts.push_back(one.is_string() ? string_of(one) : dump(one));
  with_context(setting.name, [&] { read_values(catalog, setting, texts); });
}

void Overrides::read_param_flags(const Names& texts) {
  Json params = Json::object();
  for (const std::string& text : texts) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos) refuse("--param: {} is not NAME=JSON", quote(text));
    const std::string value = text.substr(equals + 1);
    const bool word = !value.empty() && std::isalpha(static_cast<unsigned char>(value[0])) != 0 &&
                      !Json::accept(value);
    params[text.substr(0, equals)] =
        word ? Json(value)
             : with_context("--param " + quote(text), [&] { return parse_json(value); });
  }
  grid.params = with_context("--param", [&] { return params_from_json(params); });
}

void Overrides::override_with(const Overrides& later) {
  const std::vector<NamedSizes> shapes = overridden_shapes(shapes_in(grid), shapes_in(later.grid));
  for (const auto& [axis, values] : later.grid.lists) grid.lists[axis] = values;
  if (!shapes.empty()) set_shapes(grid, shapes);
  grid.given.insert(later.grid.given.begin(), later.grid.given.end());
  for (const auto& [name, param] : later.grid.params) {
    grid.params[name] = param;
    if (std::holds_alternative<std::monostate>(param)) grid.params.erase(name);
  }
  for (const auto& [one, other] : kClashingSettings) {
    for (const auto& [name, rival] : {std::pair(one, other), std::pair(other, one)}) {
      if (is_on(later.settings, rival)) setting_named(name).member.reset(settings);
    }
  }
  for (const std::string& name : later.given_settings) {
    const Member<Settings>& member = setting_named(name).member;
    member.assign(settings, member.value_in(later.settings));
    given_settings.insert(name);
  }
}

Overrides default_axes(const Catalog& catalog) {
  Grid grid =
      Grid().with(&Axes::op, names_of(catalog.ops)).with(&Axes::backend, catalog.usual_backends());
  for (const Axis& axis : all_axes()) {
    if (axis.scope == Axis::Scope::everywhere && !axis.fallback.empty())
      grid.lists[&axis].push_back(axis.default_value(catalog));
  }
  return {grid};
}

void require_one_reading(const Settings& values) {
  for (const auto& [one, other] : kClashingSettings) {
    if (is_on(values, one) && is_on(values, other))
      refuse("{} and {} read a file in different ways; give one of them", setting_named(one).flag(),
             setting_named(other).flag());
  }
}

std::vector<std::string> require_size_settings_used(
    const Settings& values, const std::map<std::string, SizeSource>& sources) {
  std::vector<std::string> notes;
  for (const std::string name : kSizeSettings) {
    if (!is_on(values, name)) continue;
    const std::string rule =
        fmt::format("{} applies only to {}", setting_named(name).flag(),
                    name == "column"       ? "files"
                    : name == "max_length" ? "the lengths of workloads and files"
                                           : "files of lengths");
    size_t passed_by = 0;
    for (const auto& [source_name, source] : sources) {
      if (source.heeds(name)) continue;
      notes.push_back(fmt::format("{}, and not to {}", rule, quote(source_name)));
      if (++passed_by == sources.size()) refuse("{}", notes.back());
    }
  }
  return notes;
}

}  // namespace jagbench

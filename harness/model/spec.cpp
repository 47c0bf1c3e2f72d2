#include "harness/model/spec.h"

#include "harness/model/text/numbers.h"

namespace jagbench {
namespace {

/// A number, or a text such as "2G" that `parse` reads.
Domain with_unit(bool stored_as_text, Json (*parse)(const std::string&)) {
  Domain domain = domains::positive();
  domain.schema = {{"anyOf", {domain.schema, domains::text().schema}}};
  domain.holds = [=](const Json& value) {
    return value.is_number() || (stored_as_text && value.is_string());
  };
  domain.parse = [parse](const Catalog& /*catalog*/, const std::string& typed) {
    return parse(typed);
  };
  return domain;
}

/// A column's name or number, or a list of `most`.
Domain column_domain(int most) {
  Domain domain = domains::text();
  const Json one{{"anyOf", {domain.schema, domains::whole(1).schema}}};
  domain.schema = {
      {"anyOf", {one, {{"type", "array"}, {"minItems", 1}, {"maxItems", most}, {"items", one}}}}};
  return domain;
}

std::vector<Setting> make_settings() {
  using namespace domains;
  constexpr double kLongestSeconds = 1e7;
  std::vector<Setting> all;
  for (const Axis& axis : all_axes()) {
    if (axis.level != Axis::Level::plan)
      all.push_back({axis.name, {}, axis.domain, axis.help, &axis});
  }
  const std::vector<Setting> others{
      {"column", &Settings::column, column_domain(2),
       "A file's column of sizes or texts, by name or number from 1; two for images, or for "
       "queries and keys"},
      {"count_by", &Settings::count_by, column_domain(1),
       "The sizes are the number of rows for each value of this column"},
      {"span", &Settings::span, column_domain(2),
       "The sizes are one column less another: START,END"},
      {"tokenizer", &Settings::tokenizer, text(),
       "The sizes are the lengths of texts: chars, words, a Hugging Face name or a tokenizer.json"},
      {"scale", &Settings::scale, positive(1e12),
       "Multiply a file's numbers by this and round, as for durations"},
      {"offsets", &Settings::offsets, boolean(), "A file's numbers are running totals"},
      {"max_length", &Settings::max_length, whole(1, kLongestItem),
       "Cut longer items to this length, as a tokenizer would"},
      {"baseline", &Settings::baseline, axis_of(&Axes::backend).domain,
       "The backend that speed-ups are over"},
      {"threshold", &Settings::threshold,
       with_unit(true, [](const std::string& typed) { return Json(Share{parse_share(typed)}); }),
       "The slowdown that gate and compare fail on (default: 5%)"},
      {"min_time", &Settings::min_time, positive(kLongestSeconds),
       "Seconds to go on timing each problem"},
      {"max_memory", &Settings::max_memory,
       with_unit(false, [](const std::string& typed) { return Json(parse_bytes(typed)); }),
       "Skip cells above this, as in 2G (default: most of what is free)"},
      {"timeout", &Settings::timeout, positive(kLongestSeconds),
       "Seconds that a backend may take to answer"},
      {"accuracy", &Settings::accuracy, one_of("accuracy", all_names<Accuracy>()),
       "The least grade that a plug-in or a peer must reach: ordinary or tight"},
  };
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

Json stored_list(const Grid& grid, const Axis& axis) {
  Json list = Json::array();
  for (const std::any& value : grid.lists.at(&axis)) list.push_back(axis.member.stored(value));
  return list;
}

Json lists_of(const Grid& grid, bool only_swept) {
  Json json = Json::object();
  for (const auto& [axis, values] : grid.lists) {
    if (!only_swept || axis->level == Axis::Level::grid)
      json[axis->name] = stored_list(grid, *axis);
  }
  return json;
}

}  // namespace

void to_json(Json& json, const Share& share) { json = format_share(share.fraction); }

void from_json(const Json& json, Share& share) {
  share.fraction = parse_share(json.is_string() ? string_of(json) : dump(json));
}

bool Grid::contains(const Axes& cell) const {
  return std::ranges::all_of(lists, [&](const auto& list) {
    return std::ranges::any_of(
        list.second, [&](const std::any& value) { return list.first->member.equals(cell, value); });
  });
}

double Grid::cell_count() const {
  double cells = 1;
  for (const auto& list : lists) cells *= static_cast<double>(list.second.size());
  return cells;
}

void Grid::for_each_problem(const std::function<void(const Axes&)>& visit) const {
  Grid problems = *this;
  problems.lists.erase(&axis_of(&Axes::backend));
  const auto count = static_cast<size_t>(problems.cell_count());
  for (size_t number = 0; number < count; ++number) {
    Axes axes;
    axes.params = params;
    size_t stride = count;
    for (const auto& [axis, list] : problems.lists) {
      stride /= list.size();
      axis->member.assign(axes, list[number / stride % list.size()]);
    }
    visit(axes);
  }
}

std::set<Weights> weights_in(const std::vector<Grid>& grids) {
  std::set<Weights> all;
  for (const Grid& grid : grids) {
    if (!grid.has(&Axes::weights)) all.insert(Weights::changing);
    for (const auto& weights : grid.values(&Axes::weights)) all.insert(weights.value());
  }
  return all;
}

std::string Setting::flag() const {
  std::string text = "--" + name;
  std::ranges::replace(text, '_', '-');
  return text;
}

std::string Setting::fallback() const {
  if (axis != nullptr) return axis->fallback;
  const Json value = member.get({});
  if (value.is_number()) return fmt::format("{}", value.get<double>());
  return value.is_null() ? "" : string_of(value);
}

const std::vector<Setting>& settings() {
  static const std::vector<Setting> all = make_settings();
  return all;
}

const Setting& setting_named(std::string_view name) {
  return get_named(settings(), name, "setting");
}

Names swept_axis_names() {
  Names names;
  for (const Setting& setting : settings()) {
    if (setting.is_swept()) names.push_back(setting.name);
  }
  return names;
}

void to_json(Json& json, const Spec& spec) {
  json = {{"name", spec.name}, {"description", spec.description}};
  for (const Setting& setting : settings()) {
    if (setting.axis == nullptr || setting.is_swept()) continue;
    const Json list = stored_list(spec.grids.front(), *setting.axis);
    json[setting.name] = list.size() == 1 ? list[0] : list;
  }
  put_settings(spec.settings, json);
  for (const Grid& rule : spec.exclusions) json["exclude"].push_back(lists_of(rule, false));
  for (const Grid& grid : spec.grids) {
    Json& stored = json["grids"].emplace_back(lists_of(grid, true));
    stored["params"] = grid.params;
    if (grid.threshold) stored["threshold"] = *grid.threshold;
  }
}

void put_settings(const Settings& values, Json& stored_spec) {
  for (const Setting& setting : settings()) {
    // A null takes its key away.
    if (setting.axis == nullptr)
      stored_spec.merge_patch({{setting.name, setting.member.get(values)}});
  }
}

Settings settings_in(const Json& stored_spec) {
  Settings stored;
  for (const Setting& setting : settings()) {
    if (setting.axis == nullptr)
      read_key(stored_spec, setting.name, setting.domain, true, setting.member, stored);
  }
  return stored;
}

}  // namespace jagbench

#include "harness/model/domain.h"

#include <cmath>

#include "harness/model/text/numbers.h"

namespace jagbench::domains {
namespace {

bool is_whole(const Json& value) {
  return value.is_number() && value >= 0 && value <= 0x1p62 &&
         value.get<double>() == std::floor(value.get<double>());
}

}  // namespace

Domain text() {
  return {{{"type", "string"}},
          "a string",
          &Json::is_string,
          [](const Catalog& /*catalog*/, const std::string& typed) {
            if (typed.empty()) refuse("a name is empty");
            return Json(typed);
          }};
}

Domain boolean() {
  return {{{"type", "boolean"}},
          "true or false",
          &Json::is_boolean,
          [](const Catalog& /*catalog*/, const std::string& typed) {
            if (typed != "true" && typed != "false")
              refuse("expected true or false, got {}", quote(typed));
            return Json(typed == "true");
          }};
}

Domain object() { return {{{"type", "object"}}, "an object", &Json::is_object}; }

Domain whole(int64_t least, int64_t most) {
  return {{{"type", "integer"}, {"minimum", least}},
          "a whole number",
          is_whole,
          [=](const Catalog& /*catalog*/, const std::string& typed) {
            return Json(parse_whole(typed, least, most));
          }};
}

Domain count_or_all(int64_t most, Json (*all)()) {
  return {{{"anyOf", {whole(1).schema, {{"const", "all"}}}}},
          "a whole number",
          [=](const Json& value) { return is_whole(value) || value == all(); },
          [=](const Catalog& /*catalog*/, const std::string& typed) {
            if (typed == "all") return all();
            if (!parse_number(typed))
              refuse("{} is not a whole number; the nearest is 'all'", quote(typed));
            return Json(parse_whole(typed, 1, most));
          }};
}

Domain positive(double most) {
  Json schema{{"type", "number"}, {"exclusiveMinimum", 0}};
  if (most == 1) schema["maximum"] = 1;
  return {schema, "a number above 0",
          [](const Json& value) { return value.is_number() && value > 0; },
          [=](const Catalog& /*catalog*/, const std::string& typed) {
            return Json(parse_positive(typed, most));
          }};
}

Domain not_negative() {
  return {{{"type", "number"}, {"minimum", 0}}, "a number from 0 up", [](const Json& value) {
            return value.is_number() && value >= 0;
          }};
}

Domain list_of(const Domain& element, size_t fewest) {
  return {{{"type", "array"}, {"minItems", fewest}, {"items", element.schema}},
          "a list, each entry " + element.description,
          [=](const Json& value) {
            return value.is_array() && value.size() >= fewest &&
                   std::all_of(value.begin(), value.end(), element.holds);
          }};
}

Domain one_of(const std::string& what, const Names& names, size_t swept) {
  const Names stored(names.begin(), names.begin() + std::min(swept, names.size()));
  std::string description;
  for (const std::string& name : stored)
    description += (description.empty() ? "one of " : ", ") + name;
  return {{{"enum", stored}},
          description,
          [=](const Json& value) {
            return value.is_string() && std::ranges::count(stored, string_of(value)) > 0;
          },
          [=](const Catalog& /*catalog*/, const std::string& typed) {
            return Json(names[choice_index(what, typed, names)]);
          },
          [=](const Catalog& /*catalog*/) { return names; }};
}

Domain catalogued(const std::string& what, std::function<Names(const Catalog&)> names) {
  Domain domain = text();
  domain.parse = [=](const Catalog& catalog, const std::string& typed) {
    choice_index(what, typed, names(catalog));
    return Json(typed);
  };
  domain.choices = std::move(names);
  return domain;
}

}  // namespace jagbench::domains

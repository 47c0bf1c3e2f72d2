#include "harness/model/text/json.h"

#include <set>

namespace jagbench {
namespace {

constexpr int kDeepestNesting = 64;

[[noreturn]] void refuse_type(const char* wanted, const Json& json) {
  refuse("expected {}, got {}", wanted, quote(dump(json)));
}

Param param_from_json(const Json& json) {
  if (json.is_null()) return std::monostate();
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_array() && std::ranges::all_of(json, &Json::is_string)) {
    return json.get<std::vector<std::string>>();
  }
  if (json.is_array() && std::ranges::all_of(json, &Json::is_number)) {
    return json.get<std::vector<double>>();
  }
  refuse_type("true, false, a number, a string or a list of one kind", json);
}

}  // namespace

Json parse_json(std::string_view text) {
  std::vector<std::set<std::string>> open_objects;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kDeepestNesting) refuse("the JSON nests more than {} deep", kDeepestNesting);
    if (event == Json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == Json::parse_event_t::object_end) open_objects.pop_back();
    if (event == Json::parse_event_t::key &&
        !open_objects.back().insert(string_of(parsed)).second) {
      refuse("the key {} is given twice", quote(string_of(parsed)));
    }
    return true;
  };
  try {
    return Json::parse(text, watch, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    const bool pythonic = text.find("NaN") != std::string_view::npos ||
                          text.find("Infinity") != std::string_view::npos;
    refuse("not valid JSON: {}{}", printable(message.substr(message.find("] ") + 2, 300)),
           pythonic ? R"(; write NaN and Infinity as "nan" and "inf")" : "");
  }
}

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void require_keys(const Json& json, std::string_view what, const std::vector<std::string>& known) {
  if (!json.is_object()) refuse_type("an object", json);
  for (const auto& entry : json.items()) choice_index(what, entry.key(), known);
}

const std::string& string_of(const Json& json) {
  if (!json.is_string()) refuse_type("a string", json);
  return json.get_ref<const std::string&>();
}

bool bool_of(const Json& json) {
  if (!json.is_boolean()) refuse_type("true or false", json);
  return json.get<bool>();
}

const Json& list_of(const Json& json) {
  if (!json.is_array()) refuse_type("a list", json);
  return json;
}

Json spelled_number(double value) {
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "nan" : value > 0 ? "inf" : "-inf";
}

Params params_from_json(const Json& json) {
  if (!json.is_object()) refuse_type("an object", json);
  Params params;
  for (const auto& entry : json.items()) {
    params[entry.key()] =
        with_context(printable(entry.key()), [&] { return param_from_json(entry.value()); });
  }
  return params;
}

Json params_to_json(const Params& params) {
  Json json = Json::object();
  for (const auto& [name, param] : params) {
    const auto convert = []<class T>(const T& value) {
      if constexpr (std::is_same_v<T, std::monostate>) {
        return Json();
      } else if constexpr (std::is_same_v<T, double>) {
        return spelled_number(value);
      } else {
        return Json(value);
      }
    };
    json[name] = std::visit(convert, param);
  }
  return json;
}

}  // namespace jagbench

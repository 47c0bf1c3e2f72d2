#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/model/text/enums.h"
#include "impl/core/error.h"
#include "impl/ops/params.h"

namespace jagbench {

/// Keeps keys in the order written, so that files read from the general to the particular.
using Json = nlohmann::ordered_json;

/// Parses a user's JSON, which may have comments. Refuses bad syntax with its place, a repeated
/// key, and nesting deep enough to exhaust the stack.
Json parse_json(std::string_view text);

/// Bytes that are not UTF-8, as in some file names, are replaced. One line unless `indent` is
/// given.
std::string dump(const Json& json, int indent = -1);

/// Refuses anything but an object whose keys are all `known`, calling a stray one a `what`.
void require_keys(const Json& json, std::string_view what, const std::vector<std::string>& known);

/// Refuse a value of another type.
const std::string& string_of(const Json& json);
bool bool_of(const Json& json);
const Json& list_of(const Json& json);

/// A number, or "inf", "-inf" or "nan".
Json spelled_number(double value);

Params params_from_json(const Json& json);
Json params_to_json(const Params& params);

}  // namespace jagbench

template <jagbench::NamedEnum Enum>
struct nlohmann::adl_serializer<Enum> {
  static void to_json(jagbench::Json& json, Enum value) { json = jagbench::name_of<Enum>(value); }
  static void from_json(const jagbench::Json& json, Enum& value) {
    value = static_cast<Enum>(
        jagbench::choice_index("value", jagbench::string_of(json), jagbench::all_names<Enum>()));
  }
};

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(jagbench::Json& json, const std::optional<T>& value) {
    json = value ? jagbench::Json(*value) : jagbench::Json();
  }
  static void from_json(const jagbench::Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional(json.template get<T>());
  }
};

template <>
struct nlohmann::adl_serializer<jagbench::Params> {
  static void to_json(jagbench::Json& json, const jagbench::Params& params) {
    json = jagbench::params_to_json(params);
  }
  static void from_json(const jagbench::Json& json, jagbench::Params& params) {
    params = jagbench::params_from_json(json);
  }
};

/// Makes these members of a struct the keys of its JSON. The library's own macro for this does not
/// take `ordered_json` before version 3.12.
#define JAGBENCH_JSON(Type, ...)                                               \
  template <class AnyJson>                                                     \
  void to_json(AnyJson& nlohmann_json_j, const Type& nlohmann_json_t) {        \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_TO, __VA_ARGS__))   \
  }                                                                            \
  template <class AnyJson>                                                     \
  void from_json(const AnyJson& nlohmann_json_j, Type& nlohmann_json_t) {      \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_FROM, __VA_ARGS__)) \
  }

#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/model/text/json_fwd.h"
#include "impl/ops/params.h"

namespace jagbench {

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

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// A number, or "inf", "-inf" or "nan".
Json spelled_number(double value);

Params params_from_json(const Json& json);
Json params_to_json(const Params& params);

}  // namespace jagbench

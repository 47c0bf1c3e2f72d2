#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <cmath>
#include <limits>
#include <type_traits>
#include "harness/model/text/json.h"
#include "impl/core/error.h"

namespace jagbench {

// A record is a struct that is stored as a JSON object, of which any key may be absent or null. Its
// `keys(self, key)` calls `key(name, member)` for each member, and reading and writing follow.

template <class T>
concept Record = requires(T record) {
  T::keys(record, nullptr);
};

/// Defines `keys` and `==` for a record whose keys are always written, under its members' names.
#define JAGBENCH_RECORD(Type, ...)                                              \
  bool operator==(const Type& other) const = default;                           \
  static void keys(auto& self, const auto& key) {                               \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(JAGBENCH_RECORD_KEY, __VA_ARGS__)) \
  }
#define JAGBENCH_RECORD_KEY(name) key(#name, self.name);

/// The last argument of `key` for one that is left out while it is empty.
inline constexpr bool kIfSet = true;

/// An object whose keys are data, in their order.
template <class T>
using Entries = std::vector<std::pair<std::string, T>>;

/// Refuses a value of the wrong type, naming the keys that lead to it.
template <class T>
void read_stored(const Json& json, T& value) {
  const auto require = [&](bool holds, const char* what) {
    if (!holds) refuse("must be {}, not {}", what, printable(dump(json).substr(0, 40)));
  };
  const auto read_under = [](const std::string& name, const Json& entry, auto& member) {
    try {
      read_stored(entry, member);
    } catch (const InputError& error) {
      refuse("\"{}\"{} {}", printable(name), error.what()[0] == '"' ? ":" : "", error.what());
    }
  };
  if constexpr (Record<T>) {
    require(json.is_object(), "an object");
    T::keys(value, [&](const char* name, auto& member, bool /*if_set*/ = false) {
      if (json.contains(name) && !json[name].is_null()) read_under(name, json[name], member);
    });
  } else if constexpr (requires { value.has_value(); }) {
    if (!json.is_null()) read_stored(json, value.emplace());
  } else if constexpr (std::is_same_v<T, std::string>) {
    require(json.is_string(), "a string");
    value = string_of(json);
  } else if constexpr (std::is_same_v<T, bool>) {
    require(json.is_boolean(), "true or false");
    value = json.get<bool>();
  } else if constexpr (std::is_arithmetic_v<T>) {
    const double number = json.is_number() ? json.get<double>() : -1;
    if constexpr (std::is_integral_v<T>) {
      require(number >= 0 && number == std::floor(number) &&
                  number < static_cast<double>(std::numeric_limits<T>::max()),
              "a whole number from 0 up");
    }
    require(number >= 0, "a number from 0 up");
    value = json.get<T>();
  } else if constexpr (requires { value.front().second; }) {
    require(json.is_object(), "an object");
    for (const auto& entry : json.items()) {
      value.emplace_back().first = entry.key();
      read_under(entry.key(), entry.value(), value.back().second);
    }
  } else {
    require(json.is_array(), "a list");
    for (const Json& entry : json) read_stored(entry, value.emplace_back());
  }
}

/// Writes over what `json` holds, so that keys which this build does not know are kept.
template <class T>
void write_stored(const T& value, Json& json) {
  if constexpr (Record<T>) {
    if (!json.is_object()) json = Json::object();
    T::keys(value, [&]<class Value>(const char* name, const Value& member, bool if_set = false) {
      if (if_set && member == Value()) {
        json.erase(name);
      } else {
        write_stored(member, json[name]);
      }
    });
  } else if constexpr (requires { value.has_value(); }) {
    value ? write_stored(*value, json) : static_cast<void>(json = nullptr);
  } else if constexpr (std::is_same_v<T, std::string> || std::is_arithmetic_v<T>) {
    json = value;
  } else if constexpr (requires { value.front().second; }) {
    json = Json::object();
    for (const auto& [name, entry] : value) write_stored(entry, json[name]);
  } else {
    if (!json.is_array() || json.size() != value.size()) json = Json::array();
    for (size_t i = 0; i < value.size(); ++i) write_stored(value[i], json[i]);
  }
}

template <Record T>
void to_json(Json& json, const T& record) {
  write_stored(record, json);
}

template <Record T>
void from_json(const Json& json, T& record) {
  record = {};
  read_stored(json, record);
}

}  // namespace jagbench

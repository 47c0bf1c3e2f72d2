#include "impl/ops/params.h"

#include <array>
#include <cmath>

#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr std::array<const char*, std::variant_size_v<Param>> kTypeNames{
    "true or false", "a number", "a string", "a list of numbers", "a list of strings", "null"};

/// JSON has no numbers for these, so they come as strings.
Param with_spelled_number(Param value) {
  if (value == Param(std::string("inf"))) return HUGE_VAL;
  if (value == Param(std::string("-inf"))) return -HUGE_VAL;
  if (value == Param(std::string("nan"))) return double{NAN};
  return value;
}

}  // namespace

Params resolve_params(const Params& defaults, const Params& given) {
  Params resolved = defaults;
  for (auto [name, value] : given) {
    const auto slot = resolved.find(name);
    if (slot == resolved.end()) {
      std::vector<std::string> known;
      for (const auto& entry : defaults) known.push_back(entry.first);
      refuse_unknown("parameter", name, known);
    }
    const bool unset = std::holds_alternative<std::monostate>(slot->second);
    const size_t wanted = unset ? Param(0.0).index() : slot->second.index();
    if (wanted == Param(0.0).index()) value = with_spelled_number(std::move(value));
    // An empty list is of either kind.
    if (value == Param(std::vector<std::string>()) &&
        std::holds_alternative<std::vector<double>>(slot->second))
      value = std::vector<double>();
    if (value.index() != wanted && value != slot->second) {
      refuse("parameter {} must be {}, not {}", quote(name), kTypeNames[wanted],
             kTypeNames[value.index()]);
    }
    slot->second = value;
  }
  return resolved;
}

}  // namespace jagbench

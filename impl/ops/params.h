#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace jagbench {

/// `std::monostate` is a number that was left unset.
using Param = std::variant<bool, double, std::string, std::vector<double>, std::vector<std::string>,
                           std::monostate>;
using Params = std::map<std::string, Param, std::less<>>;

/// `defaults` overridden by `given`. Refuses a name without a default, and a value of another type.
Params resolve_params(const Params& defaults, const Params& given);

}  // namespace jagbench

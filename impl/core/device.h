#pragma once

#include <cstdint>
#include <string_view>

namespace jagbench {

enum class Device : uint8_t {
  cpu,
  meta,  ///< Shapes with no elements, as a dry run's allocator gives.
};

constexpr std::string_view name_of(Device device) { return device == Device::cpu ? "cpu" : "meta"; }

}  // namespace jagbench

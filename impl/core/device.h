#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace jagbench {

enum class Device : uint8_t { cpu };

/// In the order of the enumeration.
inline const std::vector<std::string>& device_names() {
  static const std::vector<std::string> names{"cpu"};
  return names;
}

}  // namespace jagbench

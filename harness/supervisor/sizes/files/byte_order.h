#pragma once

#include <cstdint>
#include <string_view>

namespace jagbench {

enum class ByteOrder { little, big };

/// The unsigned number that up to eight bytes spell.
inline uint64_t unsigned_of(std::string_view bytes, ByteOrder order) {
  uint64_t value = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const char byte = bytes[order == ByteOrder::big ? i : bytes.size() - 1 - i];
    value = value << 8 | static_cast<unsigned char>(byte);
  }
  return value;
}

}  // namespace jagbench

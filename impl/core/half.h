#pragma once

#include <bit>
#include <cstdint>

// The 16-bit float types as storage. Arithmetic on them is done in float.
namespace jagbench {

struct BFloat16 {
  uint16_t bits = 0;

  BFloat16() = default;
  /// Rounds to nearest even.
  explicit BFloat16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const bool nan = (wide & 0x7fffffffU) > 0x7f800000U;
    const uint32_t rounded = nan ? wide | 0x400000U : wide + 0x7fffU + ((wide >> 16) & 1U);
    bits = static_cast<uint16_t>(rounded >> 16);
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

struct Float16 {
  uint16_t bits = 0;

  Float16() = default;
  /// Rounds to nearest even; overflow gives inf.
  explicit Float16(float value) {
    const auto wide = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = wide & 0x7fffffffU;
    uint32_t narrow = 0;
    if (magnitude >= 0x47800000U) {  // 2^16 and above, inf and NaN
      narrow = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
    } else if (magnitude < 0x38800000U) {
      // Below 2^-14 the spacing is 2^-24, as it is for floats next to 0.5: the sum does the
      // rounding.
      narrow = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
    } else {
      narrow = (magnitude - kBiasGap + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
    }
    bits = static_cast<uint16_t>(narrow | ((wide >> 16) & 0x8000U));
  }
  explicit operator float() const {
    const uint32_t magnitude = bits & 0x7fffU;
    uint32_t wide = (magnitude << 13) + kBiasGap;
    if (magnitude >= 0x7c00U) wide += kBiasGap;
    if (magnitude < 0x400U)
      wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    return std::bit_cast<float>(wide | ((bits & 0x8000U) << 16));
  }

 private:
  static constexpr uint32_t kBiasGap = (127U - 15U) << 23;
};

}  // namespace jagbench

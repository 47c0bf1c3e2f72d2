#include "impl/core/dtype.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <type_traits>

#include "impl/core/error.h"
#include "impl/core/half.h"

namespace jagbench {
namespace {

template <class T>
constexpr bool kIsHalf = std::is_same_v<T, BFloat16> || std::is_same_v<T, Float16>;

template <class Body>
void with_element_type(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::f64: return body(std::type_identity<double>{});
    case DType::f32: return body(std::type_identity<float>{});
    case DType::bf16: return body(std::type_identity<BFloat16>{});
    case DType::f16: return body(std::type_identity<Float16>{});
    case DType::i64: return body(std::type_identity<int64_t>{});
    case DType::u8: return body(std::type_identity<uint8_t>{});
  }
}

/// The float nearest to `value` whose last bit is set if anything was lost. Rounding that again to
/// 16 bits gives what one rounding of `value` would.
float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || !std::isfinite(nearest)) return nearest;
  auto bits = std::bit_cast<uint32_t>(nearest);
  if (std::abs(nearest) > std::abs(value)) --bits;
  return std::bit_cast<float>(bits | 1U);
}

}  // namespace

const std::vector<std::string>& dtype_names() {
  static const std::vector<std::string> names{"f64", "f32", "bf16", "f16", "i64", "u8"};
  return names;
}

const std::string& name_of(DType dtype) { return dtype_names()[static_cast<size_t>(dtype)]; }

DType parse_dtype(std::string_view name) {
  return static_cast<DType>(choice_index("dtype", name, dtype_names()));
}

const std::vector<std::string>& float_dtype_names() {
  static const std::vector<std::string> names(dtype_names().begin(), dtype_names().begin() + 4);
  return names;
}

DType parse_float_dtype(std::string_view name) {
  return static_cast<DType>(choice_index("float dtype", name, float_dtype_names()));
}

FloatLimits limits_of(DType dtype) {
  switch (dtype) {
    case DType::f64: return {0x1p-53, DBL_MIN, DBL_MAX};
    case DType::f32: return {0x1p-24, FLT_MIN, FLT_MAX};
    case DType::bf16: return {0x1p-8, FLT_MIN, 0x1.fep127};
    case DType::f16: return {0x1p-11, 0x1p-14, 65504};
    default: refuse("{} is not a float type", name_of(dtype));
  }
}

double round_to(DType dtype, double value) {
  switch (dtype) {
    case DType::f32: return static_cast<float>(value);
    case DType::bf16: return static_cast<float>(BFloat16(round_to_odd(value)));
    case DType::f16: return static_cast<float>(Float16(round_to_odd(value)));
    default: return value;
  }
}

bool can_hold(DType dtype, double value) {
  if (is_float(dtype)) return true;
  return value == std::floor(value) &&
         (dtype == DType::u8 ? value >= 0 && value <= 255 : std::abs(value) < 0x1p63);
}

void read_elements(DType dtype, const std::byte* from, int64_t stride, int64_t count, double* to) {
  with_element_type(dtype, [&]<class T>(std::type_identity<T>) {
    using Wide = std::conditional_t<kIsHalf<T>, float, T>;
    const auto* elements = reinterpret_cast<const T*>(from);
    for (int64_t i = 0; i < count; ++i) {
      to[i] = static_cast<double>(static_cast<Wide>(elements[i * stride]));
    }
  });
}

void write_elements(const double* from, int64_t count, DType dtype, std::byte* to, int64_t stride) {
  with_element_type(dtype, [&]<class T>(std::type_identity<T>) {
    auto* elements = reinterpret_cast<T*>(to);
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (kIsHalf<T>) {
        elements[i * stride] = T(round_to_odd(from[i]));
      } else {
        elements[i * stride] = static_cast<T>(from[i]);
      }
    }
  });
}

}  // namespace jagbench

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace jagbench {

enum class DType : uint8_t { f64, f32, bf16, f16, i64, u8 };

/// In the order of the enumeration.
const std::vector<std::string>& dtype_names();
const std::string& name_of(DType dtype);
DType parse_dtype(std::string_view name);
/// The first few of `dtype_names()`.
const std::vector<std::string>& float_dtype_names();
DType parse_float_dtype(std::string_view name);

constexpr int64_t size_of(DType dtype) {
  switch (dtype) {
    case DType::f64:
    case DType::i64: return 8;
    case DType::f32: return 4;
    case DType::bf16:
    case DType::f16: return 2;
    case DType::u8: return 1;
  }
  return 0;
}

constexpr bool is_float(DType dtype) { return dtype != DType::i64 && dtype != DType::u8; }

/// The type that arithmetic on `dtype` is done in.
constexpr DType accumulator_of(DType dtype) { return dtype == DType::f64 ? dtype : DType::f32; }

/// A float type's precision and range.
struct FloatLimits {
  double roundoff;         ///< Largest relative error of one rounding to nearest.
  double smallest_normal;  ///< Below this the spacing stops shrinking.
  double largest;
};
FloatLimits limits_of(DType dtype);

/// `value` rounded once, to nearest even, to the float type `dtype`. Overflow gives inf.
double round_to(DType dtype, double value);

/// Whether `value` can be stored: rounded, in a float type, or exactly, in an integer type.
bool can_hold(DType dtype, double value);

/// Reads `count` elements, `stride` elements apart.
void read_elements(DType dtype, const std::byte* from, int64_t stride, int64_t count, double* to);

/// Writes `count` elements, `stride` elements apart. Floats are rounded to nearest even; values
/// for an integer type must be in its range.
void write_elements(const double* from, int64_t count, DType dtype, std::byte* to, int64_t stride);

}  // namespace jagbench

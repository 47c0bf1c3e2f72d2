#include "impl/kernels/cpu/convert.h"

#include "impl/core/half.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/convert.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// The compiler vectorises this for each instruction set. Highway's own demotions truncate, except
/// to f16 on x86 from AVX2 on.
template <class From, class To>
void convert(const From* HWY_RESTRICT from, int64_t count, To* HWY_RESTRICT to) {
  int64_t i = 0;
#if JAGBENCH_WIDE_X86
  const hn::Rebind<hwy::float16_t, Tag<float>> halves;
  for (; i <= count - kLanes<float>; i += kLanes<float>) {
    if constexpr (std::is_same_v<From, Float16>) {
      store(hn::PromoteTo(Tag<float>{},
                          hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from + i))),
            to + i);
    } else if constexpr (std::is_same_v<To, Float16>) {
      hn::StoreU(hn::DemoteTo(halves, load(from + i)), halves,
                 reinterpret_cast<hwy::float16_t*>(to + i));
    } else {
      break;
    }
  }
#endif
  for (; i < count; ++i) to[i] = static_cast<To>(from[i]);
}

void widen_to_float(DType dtype, const std::byte* from, int64_t count, float* to) {
  if (dtype == DType::bf16) return convert(reinterpret_cast<const BFloat16*>(from), count, to);
  if (dtype == DType::f16) return convert(reinterpret_cast<const Float16*>(from), count, to);
  std::copy_n(reinterpret_cast<const float*>(from), count, to);
}

void narrow_float(const float* from, int64_t count, DType dtype, std::byte* to) {
  if (dtype == DType::bf16) return convert(from, count, reinterpret_cast<BFloat16*>(to));
  if (dtype == DType::f16) return convert(from, count, reinterpret_cast<Float16*>(to));
  std::copy_n(from, count, reinterpret_cast<float*>(to));
}

void copy_short_rows(const std::byte* from, int64_t from_step, int64_t rows, int64_t bytes,
                     std::byte* to, int64_t to_step) {
  constexpr int64_t kPair = 2 * kLanes<uint8_t>;
  const auto* in = reinterpret_cast<const uint8_t*>(from);
  auto* out = reinterpret_cast<uint8_t*>(to);
  for (int64_t row = 0; row < rows; ++row, in += from_step, out += to_step) {
    int64_t i = 0;
    for (; i <= bytes - kPair; i += kPair) {
      const Vec<uint8_t> halves[] = {load(in + i), load(in + i + kPair / 2)};
      store(halves[0], out + i);
      store(halves[1], out + i + kPair / 2);
    }
    if (i < bytes) std::memcpy(out + i, in + i, static_cast<size_t>(bytes - i));
  }
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(widen_to_float);
HWY_EXPORT(narrow_float);
HWY_EXPORT(copy_short_rows);

void copy_rows(const std::byte* from, int64_t from_step, int64_t rows, int64_t bytes, std::byte* to,
               int64_t to_step) {
  HWY_DYNAMIC_DISPATCH(copy_short_rows)(from, from_step, rows, bytes, to, to_step);
}

void widen(DType dtype, const std::byte* from, int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(widen_to_float)(dtype, from, count, to);
}

void narrow(const float* from, int64_t count, DType dtype, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(narrow_float)(from, count, dtype, to);
}

void widen(DType dtype, const std::byte* from, int64_t count, double* to) {
  read_elements(dtype, from, 1, count, to);
}

void narrow(const double* from, int64_t count, DType dtype, std::byte* to) {
  write_elements(from, count, dtype, to, 1);
}

}  // namespace jagbench::cpu
#endif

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

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(widen_to_float);
HWY_EXPORT(narrow_float);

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

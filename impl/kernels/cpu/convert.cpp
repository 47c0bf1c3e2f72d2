#include "impl/kernels/cpu/convert.h"

#include "impl/core/half.h"
#include "impl/kernels/cpu/lookahead.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/convert.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToUnsigned<Tag<float>>;

HWY_INLINE void convert_vector(const BFloat16* from, float* to) {
  store(load_bf16(reinterpret_cast<const uint16_t*>(from), Full{}), to);
}

/// As BFloat16's constructor does. Highway's own demotions truncate, except to f16 on x86 from AVX2
/// on.
HWY_INLINE void convert_vector(const float* from, BFloat16* to) {
  const Words words;
  const Vec<float> value = load(from);
  const auto wide = hn::BitCast(words, value);
  const auto rounded = hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(value)),
                                      hn::Or(wide, hn::Set(words, 0x400000)), round_to_bf16(wide));
  const auto high = hn::BitCast(hn::RebindToSigned<Words>{}, hn::ShiftRight<16>(rounded));
  hn::StoreU(hn::DemoteTo(HalfWords{}, high), HalfWords{}, reinterpret_cast<uint16_t*>(to));
}

#if JAGBENCH_WIDE_X86
using Halves = hn::Rebind<hwy::float16_t, Tag<float>>;

HWY_INLINE void convert_vector(const Float16* from, float* to) {
  const auto halves = hn::LoadU(Halves{}, reinterpret_cast<const hwy::float16_t*>(from));
  store(hn::PromoteTo(Tag<float>{}, halves), to);
}

HWY_INLINE void convert_vector(const float* from, Float16* to) {
  hn::StoreU(hn::DemoteTo(Halves{}, load(from)), Halves{}, reinterpret_cast<hwy::float16_t*>(to));
}
#endif

template <bool kFetches = true, class From, class To>
HWY_INLINE void convert(const From* HWY_RESTRICT from, int64_t count, To* HWY_RESTRICT to) {
  int64_t i = 0;
  // Otherwise the compiler vectorises the second loop.
  if constexpr (requires { convert_vector(from, to); }) {
    constexpr int64_t kStep = std::max<int64_t>(kLineElements<BFloat16>, kLanes<float>);
    for (; kFetches && i <= count - kStep; i += kStep) {
      // Floats are often a thread's own buffer, with another's just after it.
      if (std::is_same_v<From, float> && count - i > kFetchDistance / int64_t{sizeof(float)})
        fetch_ahead(kStep, from + i);
      std::is_same_v<From, float> ? fetch_ahead(kStep, to + i) : fetch_ahead(kStep, from + i);
      unrolled<kStep / kLanes<float>>([=](auto v) HWY_ATTR {
        convert_vector(from + i + v * kLanes<float>, to + i + v * kLanes<float>);
      });
    }
    for (; i <= count - kLanes<float>; i += kLanes<float>) convert_vector(from + i, to + i);
  }
  for (; i < count; ++i) to[i] = static_cast<To>(from[i]);
}

template <class To>
void convert_streaming(const float* from, int64_t count, To* to, bool fetch) {
  constexpr int64_t kStep = 4 * kLineElements<To>;
  int64_t i = whole_lines(to, count).first;
  convert(from, i, to);
  if constexpr (requires { convert_vector(from, to); }) {
    for (; i <= count - kStep; i += kStep) {
      // Never past the end, for the same reason as above.
      const bool fetches = fetch && count - i > kStreamingFetchDistance / int64_t{sizeof(float)};
      alignas(kLineBytes) uint16_t lines[kStep];
      unrolled<kStep / kLanes<float>>([&](auto v) HWY_ATTR {
        const float* next = from + i + v * kLanes<float>;
        if (fetches) Lookahead(next, kStreamingFetchDistance).advance(1);
        convert_vector(next, reinterpret_cast<To*>(lines + v * kLanes<float>));
      });
      for (int64_t lane = 0; lane < kStep; lane += kLanes<uint16_t>)
        hn::Stream(load(lines + lane), Tag<uint16_t>{}, reinterpret_cast<uint16_t*>(to + i + lane));
    }
  }
  convert(from + i, count - i, to + i);
}

void stream_halves(const float* from, int64_t count, DType dtype, std::byte* to, bool fetch) {
  dtype == DType::bf16 ? convert_streaming(from, count, reinterpret_cast<BFloat16*>(to), fetch)
                       : convert_streaming(from, count, reinterpret_cast<Float16*>(to), fetch);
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

template <class From, class To>
void convert_rows(const From* from, int64_t from_step, int64_t rows, int64_t count, To* to,
                  int64_t to_step) {
  // What lies ahead of a part of a row is not wanted.
  const bool whole_rows = (std::is_same_v<From, float> ? to_step : from_step) == count;
  for (int64_t row = 0; row < rows; ++row, from += from_step, to += to_step)
    whole_rows ? convert<true>(from, count, to) : convert<false>(from, count, to);
}

void widen_halves(DType dtype, const std::byte* from, int64_t from_step, int64_t rows,
                  int64_t count, float* to, int64_t to_step) {
  dtype == DType::bf16
      ? convert_rows(reinterpret_cast<const BFloat16*>(from), from_step, rows, count, to, to_step)
      : convert_rows(reinterpret_cast<const Float16*>(from), from_step, rows, count, to, to_step);
}

void narrow_to_halves(const float* from, int64_t from_step, int64_t rows, int64_t count,
                      DType dtype, std::byte* to, int64_t to_step) {
  dtype == DType::bf16
      ? convert_rows(from, from_step, rows, count, reinterpret_cast<BFloat16*>(to), to_step)
      : convert_rows(from, from_step, rows, count, reinterpret_cast<Float16*>(to), to_step);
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
HWY_EXPORT(stream_halves);
HWY_EXPORT(copy_short_rows);
HWY_EXPORT(widen_halves);
HWY_EXPORT(narrow_to_halves);

void widen_rows(DType dtype, const std::byte* from, int64_t from_step, int64_t rows, int64_t count,
                float* to, int64_t to_step) {
  HWY_DYNAMIC_DISPATCH(widen_halves)(dtype, from, from_step, rows, count, to, to_step);
}

void narrow_rows(const float* from, int64_t from_step, int64_t rows, int64_t count, DType dtype,
                 std::byte* to, int64_t to_step) {
  HWY_DYNAMIC_DISPATCH(narrow_to_halves)(from, from_step, rows, count, dtype, to, to_step);
}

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

void narrow_streaming(const float* from, int64_t count, DType dtype, std::byte* to, bool fetch) {
  HWY_DYNAMIC_DISPATCH(stream_halves)(from, count, dtype, to, fetch);
}

void widen(DType dtype, const std::byte* from, int64_t count, double* to) {
  read_elements(dtype, from, 1, count, to);
}

void narrow(const double* from, int64_t count, DType dtype, std::byte* to) {
  write_elements(from, count, dtype, to, 1);
}

}  // namespace jagbench::cpu
#endif

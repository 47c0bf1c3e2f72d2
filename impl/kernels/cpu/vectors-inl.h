// Compiled once for each instruction set, hence the toggling guard.
#if defined(JAGBENCH_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGBENCH_VECTORS_INL_H
#undef JAGBENCH_VECTORS_INL_H
#else
#define JAGBENCH_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "impl/kernels/cpu/stores.h"

#undef JAGBENCH_WIDE_X86
#define JAGBENCH_WIDE_X86 (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)

// Loading, storing and walking arrays of float or double as vectors.
HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
constexpr int64_t kLanes = hn::MaxLanes(Tag<T>{});
constexpr int kVectorRegisters =
    (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) || HWY_ARCH_ARM_A64 ? 32 : 16;

template <class T>
HWY_INLINE Vec<T> splat(double value) {
  return hn::Set(Tag<T>{}, static_cast<T>(value));
}

/// How much of a vector exists in memory: all of it, or its first `count` lanes.
struct Full {};
struct Partial {
  int64_t count;
};

template <class T>
HWY_INLINE Vec<T> load(const T* from, Full /*span*/ = {}) {
  return hn::LoadU(Tag<T>{}, from);
}

template <class T>
HWY_INLINE void store(Vec<T> value, T* to, Full /*span*/ = {}) {
  hn::StoreU(value, Tag<T>{}, to);
}

/// Copies fewer than kLanes elements in pieces of fixed size, which beats a call to memcpy.
template <class T>
HWY_INLINE void copy_partial(const T* from, T* to, int64_t count) {
  int64_t done = 0;
  for (int64_t size = kLanes<T> / 2; size > 0; size /= 2) {
    if ((count & size) == 0) continue;
    std::memcpy(to + done, from + done, static_cast<size_t>(size) * sizeof(T));
    done += size;
  }
}

/// The missing lanes are 0.
template <class T>
HWY_INLINE Vec<T> load(const T* from, Partial span) {
#if JAGBENCH_WIDE_X86
  return hn::MaskedLoad(hn::FirstN(Tag<T>{}, static_cast<size_t>(span.count)), Tag<T>{}, from);
#else
  T lanes[kLanes<T>] = {};
  copy_partial(from, lanes, span.count);
  return load(lanes);
#endif
}

template <class T>
HWY_INLINE void store(Vec<T> value, T* to, Partial span) {
  T lanes[kLanes<T>];
  store(value, lanes);
  copy_partial(lanes, to, span.count);
}

/// Past the cache if it `streams`, which only whole and aligned vectors may.
template <class T, class Span>
HWY_INLINE void store_or_stream(Vec<T> value, T* to, Span span, bool streams) {
  streams ? hn::Stream(value, Tag<T>{}, to) : store(value, to, span);
}

/// `value` with 0 in the lanes that do not exist.
template <class V>
HWY_INLINE V within(V value, Full /*span*/) {
  return value;
}
template <class V>
HWY_INLINE V within(V value, Partial span) {
  return hn::IfThenElseZero(hn::FirstN(hn::DFromV<V>{}, static_cast<size_t>(span.count)), value);
}

/// The same with `otherwise` there.
template <class V>
HWY_INLINE V within_or(V value, Full /*span*/, double /*otherwise*/) {
  return value;
}
template <class V>
HWY_INLINE V within_or(V value, Partial span, double otherwise) {
  return hn::IfThenElse(hn::FirstN(hn::DFromV<V>{}, static_cast<size_t>(span.count)), value,
                        splat<hn::TFromV<V>>(otherwise));
}

template <class V>
HWY_INLINE auto sum_of_lanes(V value) {
  return hn::GetLane(hn::SumOfLanes(hn::DFromV<V>{}, value));
}

/// With as many vectors as lanes, lane i of the result is the sum of the lanes of vector i. With
/// fewer, it is a part of that tree, and the same function takes such parts on.
template <class A, int64_t kCount = kLanes<A>>
HWY_INLINE Vec<A> sum_of_each(const Vec<A>* vectors) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kCount > 1) {
    const Vec<A> low = sum_of_each<A, kCount / 2>(vectors);
    const Vec<A> high = sum_of_each<A, kCount / 2>(vectors + kCount / 2);
    return hn::Add(hn::ConcatEven(Tag<A>{}, high, low), hn::ConcatOdd(Tag<A>{}, high, low));
  }
#endif
  return vectors[0];
}

/// Calls `body(index, span)` for each vector of an array of `count` elements.
template <class T, class Body>
HWY_INLINE void for_each_vector(int64_t count, const Body& body) {
  int64_t index = 0;
#pragma GCC unroll 2
  for (; index <= count - kLanes<T>; index += kLanes<T>) body(index, Full{});
  if (index < count) body(index, Partial{count - index});
}

/// Sets to[i] = map(from[i]...) for `count` elements. `to` may be one of the sources.
template <class T, class Map, class... Sources>
HWY_INLINE void map_arrays(int64_t count, T* to, const Map& map, const Sources*... from) {
  for_each_vector<T>(count, [=](int64_t i, auto span)
                                HWY_ATTR { store(map(load(from + i, span)...), to + i, span); });
}

template <int N>
using Count = std::integral_constant<int, N>;

/// Calls `body(i)` with each constant i below kCount. A loop would keep arrays out of registers.
template <int kCount, class Body>
HWY_INLINE void unrolled(const Body& body) {
  if constexpr (kCount > 0) {
    unrolled<kCount - 1>(body);
    body(Count<kCount - 1>{});
  }
}

/// Sets `count` elements to `value_at(index, span)`, past the cache but for the lines at either
/// end, which other stores share.
template <class T, class ValueAt>
HWY_INLINE void stream_values(int64_t count, T* to, const ValueAt& value_at) {
  const auto [first, end] = whole_lines(to, count);
  const auto store_cached = [=](int64_t start, int64_t stop) HWY_ATTR {
    for_each_vector<T>(stop - start, [=](int64_t i, auto span) HWY_ATTR {
      store(value_at(start + i, span), to + start + i, span);
    });
  };
  if (first > 0) store_cached(0, first);
  // Four lines of each array at a time: arrays that lie a power of two apart contend for memory's
  // banks.
  constexpr int64_t kStep = 4 * kLineElements<T>;
  int64_t i = first;
  for (; i <= end - kStep; i += kStep) {
    Vec<T> values[kStep / kLanes<T>];
    unrolled<kStep / kLanes<T>>([&](auto v)
                                    HWY_ATTR { values[v] = value_at(i + v * kLanes<T>, Full{}); });
    unrolled<kStep / kLanes<T>>(
        [&](auto v) HWY_ATTR { hn::Stream(values[v], Tag<T>{}, to + i + v * kLanes<T>); });
  }
  for (; i < end; i += kLanes<T>) hn::Stream(value_at(i, Full{}), Tag<T>{}, to + i);
  if (end < count) store_cached(end, count);
}

/// Calls `body(column, vectors, span)` for strips of up to kWidest vectors that cover `width`.
/// `vectors` is a constant, so that the body can keep a register for each.
template <class T, int kWidest, class Body>
HWY_INLINE void for_each_strip(int64_t width, const Body& body) {
  constexpr int64_t kStep = kLanes<T>;
  int64_t column = 0;
  for (; column <= width - kWidest * kStep; column += kWidest * kStep) {
    body(column, Count<kWidest>{}, Full{});
  }
  for (; column <= width - 2 * kStep; column += 2 * kStep) body(column, Count<2>{}, Full{});
  for (; column <= width - kStep; column += kStep) body(column, Count<1>{}, Full{});
  if (column < width) body(column, Count<1>{}, Partial{width - column});
}

using HalfWords = hn::Rebind<uint16_t, Tag<float>>;

/// Widens the bits of bf16 numbers to floats, which is exact.
HWY_INLINE Vec<float> load_bf16(const uint16_t* from, Full /*span*/) {
  const auto words = hn::PromoteTo(Tag<uint32_t>{}, hn::LoadU(HalfWords{}, from));
  return hn::BitCast(Tag<float>{}, hn::ShiftLeft<16>(words));
}

HWY_INLINE Vec<float> load_bf16(const uint16_t* from, Partial span) {
  uint16_t lanes[kLanes<float>] = {};
  std::copy_n(from, span.count, lanes);
  return load_bf16(lanes, Full{});
}

/// Rounds the bits of floats to nearest even, leaving the bf16 in the high half of each word. A NaN
/// stays one only if its low half is 0.
HWY_INLINE Vec<uint32_t> round_to_bf16(Vec<uint32_t> bits) {
  const Tag<uint32_t> words;
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
  return hn::Add(hn::Add(bits, hn::Set(words, 0x7fff)), odd);
}

}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

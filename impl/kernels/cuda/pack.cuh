#pragma once

#include <cstring>
#include <type_traits>

#include "impl/kernels/cuda/kernels.h"
#include "impl/kernels/cuda/rows.cuh"

// Elements 16 bytes at a time. Loading is apart from widening, so that a thread can have several
// loads in flight before it waits for the first.
namespace jagbench::cuda {

template <class T>
inline constexpr int kPackOf = kPackBytes / sizeof(T);

/// Calls `visit(i)` for i in [0, kCount), unrolled: an array that is indexed any other way leaves
/// the registers.
template <int kCount, class Visit>
JAGBENCH_DEVICE void each(Visit visit) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) visit(i);
}

template <int kCount>
struct Floats {
  float values[kCount];

  JAGBENCH_DEVICE float& operator[](int i) { return values[i]; }
  JAGBENCH_DEVICE float operator[](int i) const { return values[i]; }

  template <class Function>
  static JAGBENCH_DEVICE Floats of(Function function) {
    Floats made;
    each<kCount>([&](int i) { made[i] = function(i); });
    return made;
  }
  static JAGBENCH_DEVICE Floats all(float value) {
    return of([&](int /*i*/) { return value; });
  }

  JAGBENCH_DEVICE Floats operator+(const Floats& other) const {
    return of([&](int i) { return values[i] + other[i]; });
  }
};

template <class T, int kCount = kPackOf<T>>
struct Pack {
  static constexpr int kWords = kCount * sizeof(T) / 4;
  /// What it is moved in where it is short or unaligned.
  using Unit = std::conditional_t<sizeof(T) == 1, uint8_t,
                                  std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>>;
  static constexpr int kUnitsInWord = 4 / sizeof(Unit);
  static constexpr int kUnitsInElement = sizeof(T) == 8 ? 2 : 1;

  uint32_t words[kWords];

  JAGBENCH_DEVICE Unit unit(int i) const {
    return static_cast<Unit>(words[i / kUnitsInWord] >> (i % kUnitsInWord * 32 / kUnitsInWord));
  }
  /// It must be 0 so far.
  JAGBENCH_DEVICE void set_unit(int i, Unit value) {
    words[i / kUnitsInWord] |= uint32_t{value} << (i % kUnitsInWord * 32 / kUnitsInWord);
  }
};

JAGBENCH_DEVICE bool is_aligned(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer) % kPackBytes == 0;
}

/// `from` must be aligned.
template <class T, int kCount = kPackOf<T>>
JAGBENCH_DEVICE Pack<T, kCount> load_whole(const T* from) {
  Pack<T, kCount> pack;
  each<Pack<T, kCount>::kWords / 4>([&](int i) {
    const uint4 part = at(reinterpret_cast<const uint4*>(from), i);
    pack.words[4 * i] = part.x;
    pack.words[4 * i + 1] = part.y;
    pack.words[4 * i + 2] = part.z;
    pack.words[4 * i + 3] = part.w;
  });
  return pack;
}

template <class T, int kCount>
JAGBENCH_DEVICE void store_whole(const Pack<T, kCount>& pack, T* to) {
  each<Pack<T, kCount>::kWords / 4>([&](int i) {
    const uint32_t* part = pack.words + 4 * i;
    at(reinterpret_cast<uint4*>(to), i) = uint4{part[0], part[1], part[2], part[3]};
  });
}

/// Only the first `count` elements are read, one by one, and the rest are 0.
template <class T, int kCount = kPackOf<T>>
JAGBENCH_DEVICE Pack<T, kCount> load_part(const T* from, int count) {
  Pack<T, kCount> pack{};
  each<kCount>([&](int i) {
    if (i < count)
      pack.set_unit(i, at(reinterpret_cast<const typename Pack<T, kCount>::Unit*>(from), i));
  });
  return pack;
}

/// Whichever of those will do.
template <class T, int kCount = kPackOf<T>>
JAGBENCH_DEVICE Pack<T, kCount> load(const T* from, int count) {
  if (count >= kCount && is_aligned(from)) return load_whole<T, kCount>(from);
  return count > 0 ? load_part<T, kCount>(from, count) : Pack<T, kCount>{};
}

template <class T, int kCount>
JAGBENCH_DEVICE void store(const Pack<T, kCount>& pack, T* to, int count) {
  using Stored = Pack<T, kCount>;
  if (count >= kCount && is_aligned(to)) {
    store_whole(pack, to);
  } else if (count > 0) {
    each<kCount * Stored::kUnitsInElement>([&](int i) {
      if (i < count * Stored::kUnitsInElement)
        at(reinterpret_cast<typename Stored::Unit*>(to), i) = pack.unit(i);
    });
  }
}

/// Where `Whole` is true, the caller has seen to it that every pack is full and aligned.
template <class Whole, class T>
JAGBENCH_DEVICE Pack<T> load(Whole /*whole*/, const T* from, int count) {
  return Whole::value ? load_whole(from) : load_part(from, count);
}

template <class T>
JAGBENCH_DEVICE float widen_bits(uint32_t bits) {
  if constexpr (std::is_same_v<T, Float16>) return widen_f16(static_cast<uint16_t>(bits));
  return __uint_as_float(std::is_same_v<T, BFloat16> ? bits << 16 : bits);
}

template <class T, int kCount>
JAGBENCH_DEVICE Floats<kCount> widen(const Pack<T, kCount>& pack) {
  return Floats<kCount>::of([&](int i) { return widen_bits<T>(pack.unit(i)); });
}

/// One from each of several operands.
template <class T, int kCount>
struct Packs {
  Pack<T> packs[kCount];

  JAGBENCH_DEVICE Floats<kPackOf<T>> operator[](int i) const { return widen(packs[i]); }
};

/// Rounds to nearest even.
template <class T, int kCount>
JAGBENCH_DEVICE Pack<T, kCount> narrow(const Floats<kCount>& values) {
  Pack<T, kCount> pack;
  if constexpr (sizeof(T) == 2) {
    each<kCount / 2>(
        [&](int i) { pack.words[i] = narrow_pair<T>(values[2 * i], values[2 * i + 1]); });
  } else {
    each<kCount>([&](int i) {
      const T value = values[i];
      memcpy(pack.words + i * (sizeof(T) / 4), &value, sizeof(T));
    });
  }
  return pack;
}

template <class T, int kCount>
JAGBENCH_DEVICE void store(const Floats<kCount>& values, T* to, int count) {
  store(narrow<T>(values), to, count);
}

template <class T>
JAGBENCH_DEVICE float load_one(const T* from, int64_t index = 0) {
  return widen_bits<T>(at(reinterpret_cast<const typename Pack<T>::Unit*>(from), index));
}

template <class T>
JAGBENCH_DEVICE void store_one(float value, T* to, int64_t index = 0) {
  if constexpr (sizeof(T) == 2) {
    at(reinterpret_cast<uint16_t*>(to), index) = static_cast<uint16_t>(narrow_pair<T>(value, 0));
  } else {
    at(to, index) = value;
  }
}

/// How many of a pack's elements lie before `end`, for one that begins at `first`.
template <int kCount>
JAGBENCH_DEVICE int count_before(int64_t first, int64_t end) {
  return static_cast<int>(greatest<int64_t>(least<int64_t>(end - first, kCount), 0));
}

}  // namespace jagbench::cuda

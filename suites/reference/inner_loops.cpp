#include "suites/reference/inner_loops.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

// What takes a vector type is always inlined, so it gets the instruction set of its caller.
namespace jagbench::references {
namespace {

using TwoLanes = double __attribute__((vector_size(16)));

template <class V>
constexpr int64_t kLanesOf = sizeof(V) / sizeof(double);

/// Lanes beyond `count` get `rest`.
template <class V>
[[gnu::always_inline]] inline V load_lanes(const double* from, int64_t count, double rest = 0) {
  V lanes = V{} + rest;
  if (count >= kLanesOf<V>) {
    std::memcpy(&lanes, from, sizeof(V));
  } else {
    for (int64_t lane = 0; lane < count; ++lane) lanes[lane] = from[lane];
  }
  return lanes;
}

template <class V>
[[gnu::always_inline]] inline void store_lanes(V lanes, double* to, int64_t count) {
  if (count >= kLanesOf<V>) {
    std::memcpy(to, &lanes, sizeof(V));
  } else {
    for (int64_t lane = 0; lane < count; ++lane) to[lane] = lanes[lane];
  }
}

template <class V>
[[gnu::always_inline]] inline void add_lanes(V lanes, double* to, int64_t count) {
  if (count >= kLanesOf<V>) return store_lanes(load_lanes<V>(to, count) + lanes, to, count);
    // Unrolled, the lanes never go through memory, where reading them as a vector would stall.
#pragma GCC unroll 3
  for (int lane = 0; lane < kLanesOf<V> - 1; ++lane) {
    if (lane < count) to[lane] += lanes[lane];
  }
}

/// Adds to `kRows` rows of `sums` their products with a strip, whose rows are `kVectors` each.
template <class V, int kVectors, int kRows>
[[gnu::always_inline]] inline void add_tile(const Factor& left, const V* strip, double* sums,
                                            int64_t step, int64_t columns) {
  V tile[kRows][kVectors] = {};
  for (int64_t depth = 0; depth < left.columns; ++depth) {
#pragma GCC unroll 12
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
      for (int part = 0; part < kVectors; ++part)
        tile[row][part] += left.at(row, depth) * strip[kVectors * depth + part];
    }
  }
#pragma GCC unroll 12
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
    for (int part = 0; part < kVectors; ++part)
      add_lanes(tile[row][part], sums + row * step + part * kLanesOf<V>,
                columns - part * kLanesOf<V>);
  }
}

/// The same for all the rows of `left`. Those that are left over go in ever smaller tiles.
template <class V, int kVectors, int kRows>
[[gnu::always_inline]] inline void add_tiles(Factor left, const V* strip, double* sums,
                                             int64_t step, int64_t columns) {
  for (; left.rows >= kRows; left.rows -= kRows) {
    add_tile<V, kVectors, kRows>(left, strip, sums, step, columns);
    if (left.rows == kRows) return;
    left.data += kRows * left.row_step;
    sums += kRows * step;
  }
  if constexpr (kRows > 1) add_tiles<V, kVectors, kRows / 2>(left, strip, sums, step, columns);
}

constexpr int64_t kStripDepth = 128;

/// For a `right` of at most `kVectors` vectors of columns and `kStripDepth` rows.
template <class V, int kVectors>
[[gnu::always_inline]] inline void add_strip(const Factor& left, const Factor& right, double* sums,
                                             int64_t step) {
  constexpr int64_t kWidth = kVectors * kLanesOf<V>;
  alignas(64) V strip[kVectors * kStripDepth];
  for (int64_t row = 0; row < right.rows; ++row) {
    V parts[kVectors] = {};
    if (right.columns == kWidth && right.column_step == 1) {
      std::memcpy(parts, &right.at(row, 0), sizeof(parts));
    } else {
#pragma GCC unroll 8
      for (int lane = 0; lane < kWidth; ++lane) {
        if (lane < right.columns)
          parts[lane / kLanesOf<V>][lane % kLanesOf<V>] = right.at(row, lane);
      }
    }
#pragma GCC unroll 2
    for (int part = 0; part < kVectors; ++part) strip[kVectors * row + part] = parts[part];
  }
  // A tile takes 12 of the 16 registers.
  add_tiles<V, kVectors, 12 / kVectors>(left, strip, sums, step, right.columns);
}

template <class V>
[[gnu::always_inline]] inline void add_product_in(const Factor& left, const Factor& right,
                                                  double* sums, int64_t step) {
  // A block of `left` stays in the second cache while a strip of `right` stays in the first.
  constexpr int64_t kBlockRows = 192;
  constexpr int64_t kStripWidth = 2 * kLanesOf<V>;
  for (int64_t top = 0; top < left.rows; top += kBlockRows) {
    for (int64_t first = 0; first < left.columns; first += kStripDepth) {
      const Factor block = left.block(top, first, kBlockRows, kStripDepth);
      for (int64_t column = 0; column < right.columns; column += kStripWidth) {
        const Factor strip = right.block(first, column, kStripDepth, kStripWidth);
        double* to = sums + top * step + column;
        if (strip.columns > kLanesOf<V>) {
          add_strip<V, 2>(block, strip, to, step);
        } else {
          add_strip<V, 1>(block, strip, to, step);
        }
      }
    }
  }
}

/// 1 / n!. On [-ln 2 / 2, ln 2 / 2], the terms of e^x beyond these are below 0.06 roundoffs.
constexpr auto kTaylorFactors = [] {
  std::array<double, 14> factors{};
  double factorial = 1;
  for (size_t n = 0; n < factors.size(); factorial *= static_cast<double>(++n))
    factors[n] = 1 / factorial;
  return factors;
}();

/// e^x for x <= 0 or NaN, as 2^n e^r with the least r.
template <class V>
[[gnu::always_inline]] inline V exp_of_negative(V x) {
  using Bits = decltype(x < V{});
  // ln 2 in two parts, of which the first has so few bits that n times it is exact.
  constexpr double kLn2High = 0x1.62e42feep-1;
  constexpr double kLn2Low = 0x1.a39ef35793c76p-33;
  // Adding it rounds to a whole number, and leaves the biased exponent of 2^n in the lowest bits.
  constexpr double kRounder = 0x1.8p52 + 1023;
  const Bits vanishes = x < -708.39;
  x = vanishes ? V{} : x;
  const V rounded = x * M_LOG2E + kRounder;
  const V n = rounded - kRounder;
  const V r = x - n * kLn2High - n * kLn2Low;
  V series = V{} + kTaylorFactors.back();
#pragma GCC unroll 13
  for (size_t term = kTaylorFactors.size() - 1; term > 0; --term)
    series = series * r + kTaylorFactors[term - 1];
  return vanishes ? V{}
                  : series * reinterpret_cast<V>((reinterpret_cast<Bits>(rounded) & 1023) << 52);
}

template <class V>
[[gnu::always_inline]] inline void softmax_in(double* scores, int64_t count, double scale) {
  constexpr int64_t kStep = kLanesOf<V>;
  // The products are stored, or a fused subtraction of the peak could leave one above it.
  for (int64_t i = 0; i < count; i += kStep)
    store_lanes(scale * load_lanes<V>(scores + i, count - i), scores + i, count - i);
  V peaks = V{} - HUGE_VAL;
  for (int64_t i = 0; i < count; i += kStep) {
    const V next = load_lanes<V>(scores + i, count - i, -HUGE_VAL);
    peaks = next > peaks ? next : peaks;
  }
  double peak = -HUGE_VAL;
  for (int64_t lane = 0; lane < kStep; ++lane) peak = std::max<double>(peak, peaks[lane]);
  if (peak == -HUGE_VAL) peak = 0;
  V totals{};
  for (int64_t i = 0; i < count; i += kStep) {
    const V weights = exp_of_negative(load_lanes<V>(scores + i, count - i, -HUGE_VAL) - peak);
    store_lanes(weights, scores + i, count - i);
    totals += weights;
  }
  double total = 0;
  for (int64_t lane = 0; lane < kStep; ++lane) total += totals[lane];
  const double share = total == 0 ? 0 : 1 / total;
  for (int64_t i = 0; i < count; i += kStep)
    store_lanes(share * load_lanes<V>(scores + i, count - i), scores + i, count - i);
}

#ifdef __x86_64__
using FourLanes = double __attribute__((vector_size(32)));

bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

[[gnu::target("avx2,fma")]] void add_product_in_avx2(const Factor& left, const Factor& right,
                                                     double* sums, int64_t step) {
  add_product_in<FourLanes>(left, right, sums, step);
}

[[gnu::target("avx2,fma")]] void softmax_in_avx2(double* scores, int64_t count, double scale) {
  softmax_in<FourLanes>(scores, count, scale);
}
#endif

}  // namespace

void add_product(const Factor& left, const Factor& right, double* sums, int64_t step) {
#ifdef __x86_64__
  if (has_avx2()) return add_product_in_avx2(left, right, sums, step);
#endif
  add_product_in<TwoLanes>(left, right, sums, step);
}

void softmax_in_place(double* scores, int64_t count, double scale) {
#ifdef __x86_64__
  if (has_avx2()) return softmax_in_avx2(scores, count, scale);
#endif
  softmax_in<TwoLanes>(scores, count, scale);
}

}  // namespace jagbench::references

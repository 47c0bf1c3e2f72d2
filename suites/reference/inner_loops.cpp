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

/// Adds to `kRows` rows of `sums` their products with a strip, whose rows are two vectors each.
template <class V, int kRows>
[[gnu::always_inline]] inline void add_tile(const Factor& left, const V* strip, double* sums,
                                            int64_t step, int64_t columns) {
  V tile[kRows][2] = {};
  for (int64_t depth = 0; depth < left.columns; ++depth) {
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      tile[row][0] += left.at(row, depth) * strip[2 * depth];
      tile[row][1] += left.at(row, depth) * strip[2 * depth + 1];
    }
  }
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      const int64_t count = columns - half * kLanesOf<V>;
      if (count <= 0) continue;
      double* to = sums + row * step + half * kLanesOf<V>;
      store_lanes(load_lanes<V>(to, count) + tile[row][half], to, count);
    }
  }
}

template <class V>
[[gnu::always_inline]] inline void add_product_in(const Factor& left, const Factor& right,
                                                  double* sums) {
  // A block of `left` stays in the second cache while a strip of `right` stays in the first.
  constexpr int64_t kBlockRows = 192;
  constexpr int64_t kBlockDepth = 128;
  constexpr int kTileRows = 6;
  constexpr int64_t kStripWidth = 2 * kLanesOf<V>;
  alignas(64) V strip[2 * kBlockDepth];
  for (int64_t top = 0; top < left.rows; top += kBlockRows) {
    const int64_t bottom = std::min(top + kBlockRows, left.rows);
    for (int64_t first = 0; first < left.columns; first += kBlockDepth) {
      const int64_t depth = std::min(kBlockDepth, left.columns - first);
      for (int64_t column = 0; column < right.columns; column += kStripWidth) {
        const int64_t width = std::min(kStripWidth, right.columns - column);
        if (width < kStripWidth) std::fill_n(strip, 2 * depth, V{});
        for (int64_t lane = 0; lane < width; ++lane) {
          for (int64_t i = 0; i < depth; ++i)
            strip[2 * i + lane / kLanesOf<V>][lane % kLanesOf<V>] =
                right.at(first + i, column + lane);
        }
        for (int64_t row = top; row < bottom;) {
          const int64_t rows = bottom - row >= kTileRows ? kTileRows : bottom - row >= 2 ? 2 : 1;
          const Factor part{&left.at(row, first), rows, depth, left.row_step, left.column_step};
          double* to = sums + row * right.columns + column;
          if (rows == kTileRows) add_tile<V, kTileRows>(part, strip, to, right.columns, width);
          if (rows == 2) add_tile<V, 2>(part, strip, to, right.columns, width);
          if (rows == 1) add_tile<V, 1>(part, strip, to, right.columns, width);
          row += rows;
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
                                                     double* sums) {
  add_product_in<FourLanes>(left, right, sums);
}

[[gnu::target("avx2,fma")]] void softmax_in_avx2(double* scores, int64_t count, double scale) {
  softmax_in<FourLanes>(scores, count, scale);
}
#endif

}  // namespace

void add_product(const Factor& left, const Factor& right, double* sums) {
#ifdef __x86_64__
  if (has_avx2()) return add_product_in_avx2(left, right, sums);
#endif
  add_product_in<TwoLanes>(left, right, sums);
}

void softmax_in_place(double* scores, int64_t count, double scale) {
#ifdef __x86_64__
  if (has_avx2()) return softmax_in_avx2(scores, count, scale);
#endif
  softmax_in<TwoLanes>(scores, count, scale);
}

}  // namespace jagbench::references

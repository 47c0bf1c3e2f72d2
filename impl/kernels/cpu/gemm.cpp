#include "impl/kernels/cpu/gemm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/gemm.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

/// A tile's sums take three quarters of the registers: 12 of 16, or 24 of 32.
constexpr int kPanelVectors = (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) || HWY_ARCH_ARM_A64 ? 4 : 2;

/// kRows rows by the kVectors vectors from `first_column`, of which the last may be partial.
template <int kRows, int kVectors, class T>
HWY_NOINLINE void multiply_tile(const T* const* rows, const Product<T>& product,
                                int64_t first_column, T* const* out) {
  const T* left[kRows];
  Vec<T> sums[kRows][kVectors];
  for (int r = 0; r < kRows; ++r) {
    left[r] = rows[r] + product.left_first;
    for (Vec<T>& sum : sums[r]) sum = splat<T>(0);
  }
  const T* right = product.right + first_column;
  const int64_t right_step = product.right_step;
  const int64_t left_step = product.left_step;
#pragma GCC unroll 2
  for (int64_t k = 0, left_over = product.depth; left_over > 0;
       --left_over, k += left_step, right += right_step) {
    Vec<T> columns[kVectors];
    for (int v = 0; v < kVectors; ++v) columns[v] = load(right + v * kLanes<T>);
    for (int r = 0; r < kRows; ++r) {
      const Vec<T> factor = hn::Set(Tag<T>{}, left[r][k]);
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, columns[v], sums[r][v]);
    }
  }
  for (int v = 0; product.bias != nullptr && v < kVectors; ++v) {
    const Vec<T> bias = load(product.bias + first_column + v * kLanes<T>);
    for (int r = 0; r < kRows; ++r) sums[r][v] = hn::Add(sums[r][v], bias);
  }
  const bool accumulate = product.accumulate;
  const int64_t at = product.out_first + first_column;
  const auto finish = [&](int v, auto span) HWY_ATTR __attribute__((always_inline)) {
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
      T* to = out[r] + at + v * kLanes<T>;
      store(accumulate ? hn::Add(sums[r][v], load(to, span)) : sums[r][v], to, span);
    }
  };
  const int64_t last = product.columns - first_column - (kVectors - 1) * kLanes<T>;
#pragma GCC unroll 4
  for (int v = 0; v + 1 < kVectors; ++v) finish(v, Full{});
  if (HWY_LIKELY(last >= kLanes<T>)) return finish(kVectors - 1, Full{});
  finish(kVectors - 1, Partial{last});
}

template <int kVectors, class T>
void multiply_panel(const T* const* rows, int64_t count, const Product<T>& product, int64_t column,
                    T* const* out) {
  while (count > 0) {
    // Seven or eight rows go as two tiles of three or four: a smaller tile waits on its own sums.
    const int64_t tile = count == 7 || count == 8 ? 4 : std::min<int64_t>(count, kTileRows);
    switch (tile) {
      case 1: multiply_tile<1, kVectors>(rows, product, column, out); break;
      case 2: multiply_tile<2, kVectors>(rows, product, column, out); break;
      case 3: multiply_tile<3, kVectors>(rows, product, column, out); break;
      case 4: multiply_tile<4, kVectors>(rows, product, column, out); break;
      case 5: multiply_tile<5, kVectors>(rows, product, column, out); break;
      default: multiply_tile<kTileRows, kVectors>(rows, product, column, out);
    }
    rows += tile;
    out += tile;
    count -= tile;
  }
}

template <class T>
void multiply_rows(const T* const* rows, int64_t count, const Product<T>& product, T* const* out) {
  int64_t column = 0;
  const auto while_there_are = [&](auto vectors) HWY_ATTR {
    for (; product.columns - column > (vectors - 1) * kLanes<T>; column += vectors * kLanes<T>)
      multiply_panel<decltype(vectors)::value>(rows, count, product, column, out);
  };
  while_there_are(Count<kPanelVectors>{});
  while_there_are(Count<2>{});
  while_there_are(Count<1>{});
}

Routines<Gemm> make_gemm() {
  return {{kLanes<float>, kPanelVectors * kLanes<float>, multiply_rows<float>},
          {kLanes<double>, kPanelVectors * kLanes<double>, multiply_rows<double>}};
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(make_gemm);

Routines<Gemm> gemm_routines() { return HWY_DYNAMIC_DISPATCH(make_gemm)(); }

}  // namespace jagbench::cpu
#endif

// Compiled once for each instruction set, hence the toggling guard.
#if defined(JAGBENCH_GEMM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGBENCH_GEMM_INL_H
#undef JAGBENCH_GEMM_INL_H
#else
#define JAGBENCH_GEMM_INL_H
#endif

#include <algorithm>

#include "impl/kernels/cpu/vectors-inl.h"

// The GEMM micro-kernel: a tile of rows, given by pointer, times a packed panel of columns. Rows by
// pointer let one tile take its rows from several items, and spare the left operand a copy.
HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {

/// A tile's sums take three quarters of the registers: 12 of 16, or 24 of 32.
constexpr int kTileRows = 6;
constexpr int kPanelVectors = (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) || HWY_ARCH_ARM_A64 ? 4 : 2;
template <class T>
constexpr int64_t kPanelColumns = kPanelVectors* kLanes<T>;

/// A packed panel and where its products go.
template <class T>
struct Panel {
  const T* packed;  ///< `depth` rows of kPanelColumns.
  int64_t depth;
  int64_t first_column;
  int64_t columns;  ///< Up to kPanelColumns.
  /// kPanelColumns that are added to each row of products. If null, what the output holds is added.
  const T* bias;
};

template <int kRows, class T>
HWY_NOINLINE void multiply_tile(const T* const* rows, const Panel<T>& panel, T* const* out) {
  const T* left[kRows];
  Vec<T> sums[kRows][kPanelVectors];
  for (int r = 0; r < kRows; ++r) {
    left[r] = rows[r];
    for (Vec<T>& sum : sums[r]) sum = splat<T>(0);
  }
  const T* right = panel.packed;
  const int64_t depth = panel.depth;
#pragma GCC unroll 4
  for (int64_t k = 0; k < depth; ++k, right += kPanelColumns<T>) {
    Vec<T> columns[kPanelVectors];
    for (int v = 0; v < kPanelVectors; ++v) columns[v] = load(right + v * kLanes<T>);
    for (int r = 0; r < kRows; ++r) {
      const Vec<T> factor = hn::Set(Tag<T>{}, left[r][k]);
      for (int v = 0; v < kPanelVectors; ++v)
        sums[r][v] = hn::MulAdd(factor, columns[v], sums[r][v]);
    }
  }
  const T* bias = panel.bias;
  const int64_t columns = panel.columns;
  const int64_t first_column = panel.first_column;
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kPanelVectors; ++v) {
      const int64_t column = v * kLanes<T>;
      T* to = out[r] + first_column + column;
      const auto finish = [&](auto span) HWY_ATTR {
        store(hn::Add(sums[r][v], load(bias != nullptr ? bias + column : to, span)), to, span);
      };
      if (HWY_LIKELY(column + kLanes<T> <= columns)) {
        finish(Full{});
      } else if (column < columns) {
        finish(Partial{columns - column});
      }
    }
  }
}

/// out[r][first_column + j] = rows[r] . panel[:, j] + the bias or itself, for `count` rows.
template <class T>
void multiply_rows(const T* const* rows, int64_t count, const Panel<T>& panel, T* const* out) {
  while (count > 0) {
    // Seven or eight rows go as two tiles of three or four: a smaller tile waits on its own sums.
    const int64_t tile = count == 7 || count == 8 ? 4 : std::min<int64_t>(count, kTileRows);
    switch (tile) {
      case 1: multiply_tile<1>(rows, panel, out); break;
      case 2: multiply_tile<2>(rows, panel, out); break;
      case 3: multiply_tile<3>(rows, panel, out); break;
      case 4: multiply_tile<4>(rows, panel, out); break;
      case 5: multiply_tile<5>(rows, panel, out); break;
      default: multiply_tile<kTileRows>(rows, panel, out);
    }
    rows += tile;
    out += tile;
    count -= tile;
  }
}

}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Compiled once for each instruction set, hence the toggling guard.
#if defined(JAGBENCH_BLOCKS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGBENCH_BLOCKS_INL_H
#undef JAGBENCH_BLOCKS_INL_H
#else
#define JAGBENCH_BLOCKS_INL_H
#endif

#include "impl/kernels/cpu/vectors-inl.h"

// A vector of floats as blocks of 128 bits, within which shuffles are cheapest.

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {

#if HWY_TARGET != HWY_SCALAR

constexpr int64_t kBlock = 4;
constexpr int64_t kBlocksAVector = kLanes<float> / kBlock;

/// A block from `column` of each row.
template <class D>
HWY_INLINE hn::Vec<D> blocks_of(D tag, const float* const* rows, int64_t column) {
  constexpr size_t kBlocks = hn::MaxLanes(D{}) / kBlock;
  if constexpr (kBlocks == 1) {
    return hn::LoadU(tag, rows[0] + column);
  } else {
    const hn::Half<D> half;
    return hn::Combine(tag, blocks_of(half, rows + kBlocks / 2, column),
                       blocks_of(half, rows, column));
  }
}

#endif

}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

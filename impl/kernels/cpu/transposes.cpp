#include "impl/kernels/cpu/transposes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/transposes.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR

template <class Span>
void transpose_strip(const float* from, int64_t /*from_step*/, int64_t /*height*/, int64_t width,
                     float* to, int64_t to_step, Span /*span*/) {
  for (int64_t j = 0; j < width; ++j) to[j * to_step] = from[j];
}

#else

/// Up to a vector's worth of rows. The loads put each row in its block, so that what is left is a
/// transpose of four by four within the blocks.
template <class Span>
HWY_FLATTEN void transpose_strip(const float* from, int64_t from_step, int64_t height,
                                 int64_t width, float* to, int64_t to_step, Span span) {
  const Tag<float> tag;
  const float* rows[kBlock][kBlocksAVector];
  for (int64_t i = 0; i < kLanes<float>; ++i)
    rows[i % kBlock][i / kBlock] = from + std::min(i, height - 1) * from_step;
  for (int64_t next = 0; next < width; next += kBlock) {
    // The last square may overlap the one before it.
    const int64_t j = std::min(next, width - kBlock);
    Vec<float> square[kBlock];
    unrolled<kBlock>([&](auto i) HWY_ATTR { square[i] = blocks_of(tag, rows[i], j); });
    unrolled<2>([&](auto /*round*/) HWY_ATTR {
      const Vec<float> before[] = {square[0], square[1], square[2], square[3]};
      unrolled<2>([&](auto i) HWY_ATTR {
        square[2 * i] = hn::InterleaveLower(tag, before[i], before[i + 2]);
        square[2 * i + 1] = hn::InterleaveUpper(tag, before[i], before[i + 2]);
      });
    });
    unrolled<kBlock>([&](auto i)
                         HWY_ATTR { store(within(square[i], span), to + (j + i) * to_step); });
  }
}

#endif

void transpose_floats(const float* from, int64_t from_step, int64_t height, int64_t width,
                      float* to, int64_t to_step) {
  // So many rows of `to` stay in L1 until their lines are full.
  constexpr int64_t kColumns = 128;
  for (int64_t column = 0, count = 0; column < width; column += count) {
    count = width - column < kColumns + 4 ? width - column : kColumns;
    for_each_vector<float>(height, [&](int64_t i, auto span) HWY_ATTR {
      transpose_strip(from + i * from_step + column, from_step, height - i, count,
                      to + column * to_step + i, to_step, span);
    });
  }
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {

HWY_EXPORT(transpose_floats);

void transpose_to_vectors(const float* from, int64_t from_step, int64_t height, int64_t width,
                          float* to, int64_t to_step) {
  HWY_DYNAMIC_DISPATCH(transpose_floats)(from, from_step, height, width, to, to_step);
}

}  // namespace jagbench::cpu
#endif

#include "impl/kernels/cpu/bf16_pairs.h"

#include <bit>
#include <cmath>

#include "impl/core/half.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "impl/kernels/cpu/bf16_pairs.cpp"
#include <hwy/foreach_target.h>

#include "impl/kernels/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {
namespace {

bool pairs_have_subnormal(const float* pairs, int64_t count) {
  // Without its sign and less one, a zero wraps round to the top and a subnormal stays lowest.
  uint16_t least = UINT16_MAX;
  for (int64_t i = 0; i < 2 * count; ++i) {
    uint16_t bits = 0;
    std::memcpy(&bits, reinterpret_cast<const std::byte*>(pairs) + 2 * i, sizeof bits);
    least = std::min(least, static_cast<uint16_t>((bits & 0x7fff) - 1));
  }
  return least < 0x7f;
}

/// `odd` may be null, for zeros.
void interleave_halves(const uint16_t* even, const uint16_t* odd, int64_t step, int64_t count,
                       float* to) {
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t high = odd != nullptr ? odd[i * step] : 0;
    to[i] = std::bit_cast<float>(even[i * step] | high << 16);
  }
}

template <bool kFlushes>
HWY_INLINE Vec<float> flushed(Vec<float> value) {
  if constexpr (!kFlushes) return value;
  return hn::IfThenZeroElse(hn::Lt(hn::Abs(value), splat<float>(0x1p-126)), value);
}

/// Widens each half of a pair, and adds the products in the instruction's order. With kFlushes it
/// is a model of that instruction.
template <bool kFlushes>
void multiply_halves(const float* const* left, int64_t rows, const Product<float>& product,
                     float* const* out) {
  using V = Vec<float>;
  const auto low = [](V pair) HWY_ATTR {
    return flushed<kFlushes>(
        hn::BitCast(Tag<float>{}, hn::ShiftLeft<16>(hn::BitCast(Tag<uint32_t>{}, pair))));
  };
  const auto high = [](V pair) HWY_ATTR {
    return flushed<kFlushes>(
        hn::And(pair, hn::BitCast(Tag<float>{}, hn::Set(Tag<uint32_t>{}, 0xffff0000))));
  };
  for (int64_t row = 0; row < rows; ++row) {
    for_each_vector<float>(product.columns, [&](int64_t column, auto span) HWY_ATTR {
      V sum = splat<float>(0);
      for (int64_t k = 0; k < product.depth; ++k) {
        float bits = 0;
        std::memcpy(&bits, left[row] + product.left_first + k * product.left_step, sizeof bits);
        const V a = hn::Set(Tag<float>{}, bits);
        const V b = load(product.right + k * product.right_step + column);
        sum = flushed<kFlushes>(hn::MulAdd(high(a), high(b), sum));
        sum = flushed<kFlushes>(hn::MulAdd(low(a), low(b), sum));
      }
      float* to = out[row] + product.out_first + column;
      if (product.bias != nullptr) sum = hn::Add(sum, load(product.bias + column));
      store(product.accumulate ? hn::Add(sum, load(to, span)) : sum, to, span);
    });
  }
}

MultiplyPairs halves_multiplier(bool flushes) {
  return flushes ? multiply_halves<true> : multiply_halves<false>;
}

}  // namespace
}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace jagbench::cpu {
namespace {

HWY_EXPORT(pairs_have_subnormal);
HWY_EXPORT(interleave_halves);
HWY_EXPORT(halves_multiplier);

bool simulates_pairs = false;

/// One row of pairs from `rows` rows, which are one or two.
void interleave(const MatrixView& from, int64_t rows, int64_t columns, float* to) {
  if (from.dtype == DType::bf16) {
    return HWY_DYNAMIC_DISPATCH(interleave_halves)(
        from.elements<uint16_t>(), rows > 1 ? from.at(1).elements<uint16_t>() : nullptr,
        from.column_step, columns, to);
  }
  constexpr int64_t kColumns = 64;
  uint16_t halves[2 * kColumns];
  const MatrixView rounded{reinterpret_cast<std::byte*>(halves), DType::bf16, kColumns};
  for (int64_t column = 0; column < columns; column += kColumns) {
    const int64_t count = std::min(kColumns, columns - column);
    store_block(from.at(0, column).elements<float>(), from.row_step, rows, count, rounded);
    interleave(rounded, rows, count, to + column);
  }
}

}  // namespace

MultiplyPairs pair_multiplier(DType dtype) {
  if (dtype != DType::bf16) return nullptr;
  return simulates_pairs ? HWY_DYNAMIC_DISPATCH(halves_multiplier)(/*flushes=*/true)
                         : gemm_routines().single.multiply_pairs;
}

void simulate_pairs(bool simulate) { simulates_pairs = simulate; }

bool pack_pairs(const MatrixView& from, int64_t depth, int64_t columns, float* to,
                int64_t to_step) {
  int64_t done = 0;
  if (from.dtype == DType::bf16 && from.row_step == 1 && from.column_step % 2 == 0) {
    // The pairs are there already.
    done = depth / 2;
    load_block({from.data, DType::f32, 1, from.column_step / 2}, done, columns, to, to_step);
  }
  for (int64_t pair = 0; pair < pairs_in(depth); ++pair) {
    float* row = to + pair * to_step;
    if (pair >= done)
      interleave(from.at(2 * pair), std::min<int64_t>(depth - 2 * pair, 2), columns, row);
    std::fill(row + columns, row + to_step, 0);
  }
  return HWY_DYNAMIC_DISPATCH(pairs_have_subnormal)(to, pairs_in(depth) * to_step);
}

void narrow_to_pairs(const float* from, int64_t depth, float* to) {
  auto* halves = reinterpret_cast<std::byte*>(to);
  narrow(from, depth, DType::bf16, halves);
  if (depth % 2 != 0) std::memset(halves + 2 * depth, 0, 2);
}

PairedRows::PairedRows(MultiplyPairs multiplier, const float* const* left, int64_t rows,
                       int64_t pairs, bool right_has_subnormal)
    : multiplier_(multiplier), left_(left), rows_(rows) {
  for (int64_t row = 0; row < rows; ++row) {
    if (right_has_subnormal || HWY_DYNAMIC_DISPATCH(pairs_have_subnormal)(left[row], pairs))
      subnormal_ |= uint64_t{1} << row;
  }
}

void PairedRows::multiply(const Product<float>& product, float* const* out) const {
  for (int64_t row = 0, run = 0; row < rows_; row += run) {
    const uint64_t rest = subnormal_ >> row;
    const bool slowly = (rest & 1) != 0;
    run = std::min<int64_t>(std::countr_zero(slowly ? ~rest : rest), rows_ - row);
    (slowly ? HWY_DYNAMIC_DISPATCH(halves_multiplier)(/*flushes=*/false) : multiplier_)(
        left_ + row, run, product, out + row);
  }
}

}  // namespace jagbench::cpu
#endif

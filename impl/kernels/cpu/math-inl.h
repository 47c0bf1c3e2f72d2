// Compiled once for each instruction set, hence the toggling guard.
#if defined(JAGBENCH_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGBENCH_MATH_INL_H
#undef JAGBENCH_MATH_INL_H
#else
#define JAGBENCH_MATH_INL_H
#endif

#include <cmath>

#include "impl/kernels/cpu/vectors-inl.h"

// Elementary functions on vectors. Highway's own lose NaN and overflow, go wrong on large angles
// and lack erf. The polynomials are minimax fits, by Lawson's iteration, on the stated ranges.
HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {

using Floats = Vec<float>;

/// The larger of the two, or `value` if either is NaN.
template <class V>
HWY_INLINE V at_least(V bound, V value) {
#if JAGBENCH_WIDE_X86
  return hn::Max(bound, value);  // x86 returns the second operand when they are unordered.
#else
  return hn::IfThenElse(hn::Gt(bound, value), bound, value);
#endif
}

/// The smaller of the two, or `value` if either is NaN.
template <class V>
HWY_INLINE V at_most(V bound, V value) {
#if JAGBENCH_WIDE_X86
  return hn::Min(bound, value);
#else
  return hn::IfThenElse(hn::Lt(bound, value), bound, value);
#endif
}

/// The larger of the two, or NaN if either is.
template <class V>
HWY_INLINE V max_keeping_nan(V running, V next) {
  return hn::Or(at_least(next, running), hn::VecFromMask(hn::DFromV<V>{}, hn::IsNaN(next)));
}

/// first + x * (second + x * (...)).
template <class V, class... Rest>
HWY_INLINE V polynomial(V x, double first, Rest... rest) {
  const V constant = splat<hn::TFromV<V>>(first);
  if constexpr (sizeof...(rest) == 0) {
    return constant;
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, constant);
  }
}

/// Adding this to a small float rounds it to an integer, which is left in the low bits of the sum.
constexpr double kRounder = 0x1.8p23;
/// The same, leaving the integer with a float's exponent bias.
constexpr double kExponentRounder = kRounder + 127;

template <int kBits>
HWY_INLINE Floats shift_bits_left(Floats value) {
  const hn::RebindToUnsigned<Tag<float>> bits;
  return hn::BitCast(Tag<float>{}, hn::ShiftLeft<kBits>(hn::BitCast(bits, value)));
}

/// 2^n from n + kExponentRounder. It is 0 for n = -127 and inf for n = 128.
HWY_INLINE Floats power_of_two(Floats rounded) { return shift_bits_left<23>(rounded); }

/// e^x as fraction * 2^n, with n + kExponentRounder in `rounded`.
struct Exponential {
  Floats fraction;
  Floats rounded;
};

HWY_INLINE Exponential split_exp(Floats x) {
  const Floats rounded = hn::MulAdd(x, splat<float>(M_LOG2E), splat<float>(kExponentRounder));
  const Floats n = hn::Sub(rounded, splat<float>(kExponentRounder));
  // ln 2 in two parts; the first is short enough for its product with n to be exact.
  Floats r = hn::MulAdd(n, splat<float>(-0.693359375), x);
  r = hn::MulAdd(n, splat<float>(0.693359375 - M_LN2), r);
  // Relative error 9.2e-8 for |r| <= ln(2) / 2.
  return {polynomial(r, 1, 0.999999707, 0.499991482, 0.166676376, 0.0418981143, 0.0082902897),
          rounded};
}

/// e^x for x up to 88.3, or NaN. Results below the smallest normal float may be 0.
HWY_INLINE Floats exp_without_overflow(Floats x) {
  const Exponential parts = split_exp(at_least(splat<float>(-88), x));
  return hn::Mul(parts.fraction, power_of_two(parts.rounded));
}

HWY_INLINE Floats exp(Floats x) {
  const Exponential parts = split_exp(at_most(splat<float>(89), at_least(splat<float>(-104), x)));
  // 2^n in two factors, since the result can be a float when 2^n is not.
  const Floats rounder = splat<float>(kExponentRounder);
  const Floats half = hn::MulAdd(hn::Sub(parts.rounded, rounder), splat<float>(0.5), rounder);
  const Floats rest = hn::Add(hn::Sub(parts.rounded, half), rounder);
  return hn::Mul(hn::Mul(parts.fraction, power_of_two(half)), power_of_two(rest));
}

template <class V>
HWY_INLINE V relu(V x) {
  return at_least(hn::Zero(hn::DFromV<V>{}), x);
}

HWY_INLINE Floats silu(Floats x) {
  // At the clamp the power of two is inf, as e^-x itself soon would be.
  const Floats decay = exp_without_overflow(at_most(splat<float>(88.8), hn::Neg(x)));
  return hn::Div(x, hn::Add(splat<float>(1), decay));
}

/// The standard normal distribution function, within 2e-7.
HWY_INLINE Floats normal_cdf(Floats x) {
  // log2 of the tail beyond a, fitted on [0, 6]. It keeps falling, and is below -127 at the clamp.
  const Floats a = at_most(splat<float>(14), hn::Abs(x));
  const Floats log_tail =
      at_least(splat<float>(-127), polynomial(a, -1, -1.15111686, -0.459082737, -0.052926737,
                                              0.00772404269, -0.000647757529, 1.7755152e-05));
  const Floats rounded = hn::Add(log_tail, splat<float>(kExponentRounder));
  const Floats r = hn::Sub(log_tail, hn::Sub(rounded, splat<float>(kExponentRounder)));
  // 2^r, with relative error 9.2e-8 for |r| <= 1/2.
  const Floats tail =
      hn::Mul(polynomial(r, 1, 0.693146978, 0.24022242, 0.0555073376, 0.00967151657, 0.00132647369),
              power_of_two(rounded));
  return hn::IfThenElse(hn::Gt(x, splat<float>(0)), hn::Sub(splat<float>(1), tail), tail);
}

template <class V>
HWY_INLINE V gelu(V x) {
  return hn::Mul(x, normal_cdf(x));
}

/// Applies a scalar function lane by lane: the slow, exact path for rare arguments.
template <class V>
HWY_NOINLINE V each_lane(V x, double (*function)(double)) {
  using T = hn::TFromV<V>;
  T lanes[kLanes<T>];
  store(x, lanes);
  for (T& lane : lanes) lane = static_cast<T>(function(lane));
  return load(lanes);
}

/// sin(x - turns * pi), with its sign flipped where the integer in `rounded` is odd.
HWY_INLINE Floats reduced_sine(Floats x, Floats turns, Floats rounded) {
  // Pi in four parts; the first three are short enough for their products to be exact.
  Floats r = hn::NegMulAdd(turns, splat<float>(0x1.92p1), x);
  r = hn::NegMulAdd(turns, splat<float>(0x1.fbp-11), r);
  r = hn::NegMulAdd(turns, splat<float>(0x1.51p-21), r);
  r = hn::NegMulAdd(turns, splat<float>(M_PI - 0x1.92p1 - 0x1.fbp-11 - 0x1.51p-21), r);
  r = hn::Xor(r, shift_bits_left<31>(rounded));
  const Floats square = hn::Mul(r, r);
  // Relative error 7.4e-9 for |r| <= 1.6.
  const Floats odd = polynomial(square, -0.166666584, 0.00833303442, -1.98071572e-4, 2.60016726e-6);
  return hn::MulAdd(hn::Mul(square, odd), r, r);
}

/// Beyond this the products in `reduced_sine` are no longer exact.
HWY_INLINE bool has_large_angle(Floats x) {
  return !hn::AllFalse(Tag<float>{}, hn::Gt(hn::Abs(x), splat<float>(40000)));
}

HWY_INLINE Floats sin(Floats x) {
  if (HWY_UNLIKELY(has_large_angle(x))) return each_lane(x, ::sin);
  const Floats rounded = hn::MulAdd(x, splat<float>(M_1_PI), splat<float>(kRounder));
  return reduced_sine(x, hn::Sub(rounded, splat<float>(kRounder)), rounded);
}

HWY_INLINE Floats cos(Floats x) {
  if (HWY_UNLIKELY(has_large_angle(x))) return each_lane(x, ::cos);
  // cos(x) = (-1)^n sin(x - (n - 1/2) pi).
  const Floats half = splat<float>(0.5);
  const Floats rounded = hn::Add(hn::MulAdd(x, splat<float>(M_1_PI), half), splat<float>(kRounder));
  return reduced_sine(x, hn::Sub(hn::Sub(rounded, splat<float>(kRounder)), half), rounded);
}

}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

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
// and lack erf. The polynomials for float are minimax fits, by Lawson's iteration, on the stated
// ranges.
HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {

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
  const V term = splat<hn::TFromV<V>>(first);
  if constexpr (sizeof...(rest) == 0) {
    return term;
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, term);
  }
}

template <class V>
constexpr bool kIsDouble = sizeof(hn::TFromV<V>) == 8;

/// `single` in a vector of floats, or `wide` in one of doubles.
template <class V>
HWY_INLINE V constant(double single, double wide) {
  return splat<hn::TFromV<V>>(kIsDouble<V> ? wide : single);
}
template <class V>
HWY_INLINE V constant(double value) {
  return splat<hn::TFromV<V>>(value);
}

/// Adding this to a small number rounds it to an integer, which is left in the low bits of the sum.
template <class V>
HWY_INLINE V rounder() {
  return constant<V>(0x1.8p23, 0x1.8p52);
}
/// The same, leaving the integer with an exponent's bias.
template <class V>
HWY_INLINE V exponent_rounder() {
  return constant<V>(0x1.8p23 + 127, 0x1.8p52 + 1023);
}

template <int kBits, class V>
HWY_INLINE V shift_bits_left(V value) {
  const hn::RebindToUnsigned<hn::DFromV<V>> bits;
  return hn::BitCast(hn::DFromV<V>{}, hn::ShiftLeft<kBits>(hn::BitCast(bits, value)));
}

/// 2^n from n + exponent_rounder. Just below the normal exponents it is 0, and just above them inf.
template <class V>
HWY_INLINE V power_of_two(V rounded) {
  return shift_bits_left<(kIsDouble<V> ? 52 : 23)>(rounded);
}

/// e^x as the result times 2^n, with n + exponent_rounder in `rounded`.
template <class V>
HWY_INLINE V split_exp(V x, V& rounded) {
  rounded = hn::MulAdd(x, constant<V>(M_LOG2E), exponent_rounder<V>());
  const V n = hn::Sub(rounded, exponent_rounder<V>());
  // ln 2 in two parts; the first is short enough for its product with n to be exact.
  V r = hn::NegMulAdd(n, constant<V>(0.693359375, 0x1.62e42feep-1), x);
  r = hn::NegMulAdd(n, constant<V>(M_LN2 - 0.693359375, 0x1.a39ef35793c76p-33), r);
  if constexpr (kIsDouble<V>) {
    // Taylor's series, within 5e-18 for |r| <= ln(2) / 2.
    return polynomial(r, 1, 1, 1 / 2., 1 / 6., 1 / 24., 1 / 120., 1 / 720., 1 / 5040., 1 / 40320.,
                      1 / 362880., 1 / 3628800., 1 / 39916800., 1 / 479001600., 1 / 6227020800.);
  } else {
    // Relative error 9.2e-8 there.
    return polynomial(r, 1, 0.999999707, 0.499991482, 0.166676376, 0.0418981143, 0.0082902897);
  }
}

/// e^x for x that does not come near overflow, or NaN. Results below the normal numbers may be 0.
template <class V>
HWY_INLINE V exp_without_overflow(V x) {
  V rounded;
  const V fraction = split_exp(at_least(constant<V>(-88, -709), x), rounded);
  return hn::Mul(fraction, power_of_two(rounded));
}

template <class V>
HWY_INLINE V exp(V x) {
  V rounded;
  const V fraction =
      split_exp(at_most(constant<V>(89, 710), at_least(constant<V>(-104, -746), x)), rounded);
  // 2^n in two factors, since the result can be in range when 2^n is not.
  const V bias = exponent_rounder<V>();
  const V half = hn::MulAdd(hn::Sub(rounded, bias), constant<V>(0.5), bias);
  const V rest = hn::Add(hn::Sub(rounded, half), bias);
  return hn::Mul(hn::Mul(fraction, power_of_two(half)), power_of_two(rest));
}

/// 1 + e^-x.
template <class V>
HWY_INLINE V logistic_divisor(V x) {
  // At the clamp the power of two is inf, as e^-x itself soon would be.
  return hn::Add(constant<V>(1),
                 exp_without_overflow(at_most(constant<V>(88.8, 709.8), hn::Neg(x))));
}

/// e^(-x^2 / 2).
template <class V>
HWY_INLINE V bell(V x) {
  return exp_without_overflow(hn::Mul(hn::Mul(x, constant<V>(-0.5)), x));
}

/// The standard normal distribution's mass beyond `a`, which is not negative, within two roundoffs
/// of 1.
template <class V>
HWY_INLINE V normal_tail(V a) {
  if constexpr (kIsDouble<V>) {
    // Chebyshev's fit of tail / bell on [0, 9], in a variable that runs from 1 to -1 there.
    const V s =
        hn::Sub(hn::Div(constant<V>(104 / 9.), hn::Add(at_most(constant<V>(9), a), constant<V>(4))),
                constant<V>(17 / 9.));
    return hn::Mul(
        bell(a), polynomial(s, 0.16100546284806994, 0.18781385907165332, 0.10094061760794817,
                            0.03908965426054906, 0.010085113903322536, 0.0012599597397615987,
                            -0.00013299513348092606, -6.597909460210546e-05, 1.2603215675685501e-06,
                            3.285269016526231e-06, -7.951032497527538e-08, -1.8337335761399606e-07,
                            1.640582041352011e-08, 1.0102851193329316e-08, -2.2071624707167658e-09,
                            -4.156274319894407e-10, 2.1207545749290004e-10, 4.32203737094294e-12,
                            -1.2402322842114318e-11));
  } else {
    // Its log2, fitted on [0, 6]. That keeps falling, and is below -127 at the clamp.
    const V log_tail = at_least(
        constant<V>(-127), polynomial(at_most(constant<V>(14), a), -1, -1.15111686, -0.459082737,
                                      -0.052926737, 0.00772404269, -0.000647757529, 1.7755152e-05));
    const V rounded = hn::Add(log_tail, exponent_rounder<V>());
    const V r = hn::Sub(log_tail, hn::Sub(rounded, exponent_rounder<V>()));
    // 2^r, with relative error 9.2e-8 for |r| <= 1/2.
    return hn::Mul(
        polynomial(r, 1, 0.693146978, 0.24022242, 0.0555073376, 0.00967151657, 0.00132647369),
        power_of_two(rounded));
  }
}

template <class V>
HWY_INLINE V normal_cdf(V x) {
  const V tail = normal_tail(hn::Abs(x));
  return hn::IfThenElse(hn::Gt(x, constant<V>(0)), hn::Sub(constant<V>(1), tail), tail);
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
template <class V>
HWY_INLINE V reduced_sine(V x, V turns, V rounded) {
  // Pi in parts; all but the last are short enough for their products to be exact.
  V r = hn::NegMulAdd(turns, constant<V>(0x1.92p1, 0x1.921fb5p1), x);
  r = hn::NegMulAdd(turns, constant<V>(0x1.fbp-11, 0x4442d1p-47), r);
  r = hn::NegMulAdd(turns, constant<V>(0x1.51p-21, 0x8469898cc51701b8p-111), r);
  if constexpr (!kIsDouble<V>)
    r = hn::NegMulAdd(turns, constant<V>(M_PI - 0x1.92p1 - 0x1.fbp-11 - 0x1.51p-21), r);
  r = hn::Xor(r, shift_bits_left<(kIsDouble<V> ? 63 : 31)>(rounded));
  const V square = hn::Mul(r, r);
  // For |r| <= 1.6: Taylor's series within 2e-18, or a fit with relative error 7.4e-9.
  const V odd =
      kIsDouble<V> ? polynomial(square, -1 / 6., 1 / 120., -1 / 5040., 1 / 362880., -1 / 39916800.,
                                1 / 6227020800., -1 / 1307674368000., 1 / 355687428096000.,
                                -1 / 121645100408832000., 1 / 51090942171709440000.)
                   : polynomial(square, -0.166666584, 0.00833303442, -1.98071572e-4, 2.60016726e-6);
  return hn::MulAdd(hn::Mul(square, odd), r, r);
}

/// Beyond this the products in `reduced_sine` are no longer exact.
template <class V>
HWY_INLINE bool has_large_angle(V x) {
  return !hn::AllFalse(hn::DFromV<V>{}, hn::Gt(hn::Abs(x), constant<V>(40000, 1e8)));
}

template <class V>
HWY_INLINE V sin(V x) {
  if (HWY_UNLIKELY(has_large_angle(x))) return each_lane(x, ::sin);
  const V rounded = hn::MulAdd(x, constant<V>(M_1_PI), rounder<V>());
  return reduced_sine(x, hn::Sub(rounded, rounder<V>()), rounded);
}

template <class V>
HWY_INLINE V cos(V x) {
  if (HWY_UNLIKELY(has_large_angle(x))) return each_lane(x, ::cos);
  // cos(x) = (-1)^n sin(x - (n - 1/2) pi).
  const V half = constant<V>(0.5);
  const V rounded = hn::Add(hn::MulAdd(x, constant<V>(M_1_PI), half), rounder<V>());
  return reduced_sine(x, hn::Sub(hn::Sub(rounded, rounder<V>()), half), rounded);
}

}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

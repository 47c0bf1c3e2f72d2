// Compiled once for each instruction set, hence the toggling guard.
#if defined(JAGBENCH_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef JAGBENCH_PRODUCTS_INL_H
#undef JAGBENCH_PRODUCTS_INL_H
#else
#define JAGBENCH_PRODUCTS_INL_H
#endif

#include "impl/kernels/cpu/vectors-inl.h"

// The multiply-add of every product, on lanes that each hold one number or, at twice the rate, the
// bits of two bf16 numbers.
HWY_BEFORE_NAMESPACE();
namespace jagbench::cpu::HWY_NAMESPACE {

constexpr bool kMayMultiplyPairs = HWY_TARGET == HWY_AVX3;

#if HWY_TARGET == HWY_AVX3
/// Some of Intel's cores have the instruction too. It has not been timed there, and is left off.
inline bool multiplies_pairs() {
  return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
}
#else
inline bool multiplies_pairs() { return false; }
#endif

/// `sum` plus the product of two lanes or, with kPairs, the two products of their halves. Pairs
/// take subnormal numbers for 0.
template <bool kPairs, class V>
HWY_INLINE V add_products(V left, V right, V sum) {
  if constexpr (kPairs) {
    // A Highway target of its own would lengthen every build.
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
    return sum;
  } else if constexpr (JAGBENCH_WIDE_X86 && sizeof(hn::TFromV<V>) == 4) {
    // Left to choose among the instruction's forms, GCC moves the sums of an unrolled loop from
    // register to register, and spills some.
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
    return sum;
  } else {
    return hn::MulAdd(left, right, sum);
  }
}

}  // namespace jagbench::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

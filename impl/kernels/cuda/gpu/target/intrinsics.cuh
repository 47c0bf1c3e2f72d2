#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "impl/core/half.h"
#include "impl/kernels/cuda/gpu/runtime.h"

// What kernels need that a host compiler has no word for. The simulator has a header of this name
// too, and the include path chooses.
namespace jagbench::cuda {

/// Every access to global memory goes through this, so that the simulator can check it.
template <class T>
__device__ __forceinline__ T& at(T* pointer, int64_t index = 0) {
  return pointer[index];
}

/// For a pointer read from a table, of which the compiler would know nothing.
template <class T>
__device__ __forceinline__ T* known_global(T* pointer) {
  // In assembly, or the two conversions would cancel.
  size_t address;
  asm("cvta.to.global.u64 %0, %1;" : "=l"(address) : "l"(pointer));
  return static_cast<T*>(__cvta_global_to_generic(address));
}

/// The block's dynamic shared memory.
template <class Layout>
__device__ __forceinline__ Layout& shared_as() {
  extern __shared__ uint4 block_memory[];
  return *reinterpret_cast<Layout*>(block_memory);
}

// These take the whole warp.

template <class T>
__device__ __forceinline__ T shuffle(const T& value, int source_lane) {
  uint32_t words[sizeof(T) / 4];
  static_assert(sizeof words == sizeof(T));
  memcpy(words, &value, sizeof words);
#pragma unroll
  for (uint32_t& word : words) word = __shfl_sync(~0U, word, source_lane);
  T result;
  memcpy(&result, words, sizeof words);
  return result;
}

__device__ __forceinline__ uint32_t ballot(bool vote) { return __ballot_sync(~0U, vote); }

/// ldmatrix.x4: each lane names one 16-byte row in shared memory, eight lanes a matrix.
template <bool kTransposed>
__device__ __forceinline__ void load_matrices(uint32_t (&fragments)[4], const void* row) {
  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(row));
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(fragments[0]), "=r"(fragments[1]), "=r"(fragments[2]), "=r"(fragments[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(fragments[0]), "=r"(fragments[1]), "=r"(fragments[2]), "=r"(fragments[3])
                 : "r"(address)
                 : "memory");
  }
}

/// mma.m16n8k16: adds a (16 by 16) times b (16 by 8) to `sums`.
template <class T>
__device__ __forceinline__ void multiply_add(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0,
                                             uint32_t b1) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  } else {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }
}

// These take one thread.

/// cp.async: starts copying 16 bytes to shared memory, or zeros without reading unless `wanted`.
__device__ __forceinline__ void start_copy(void* shared, const void* global, bool wanted) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(shared))),
                 "l"(__cvta_generic_to_global(global)), "r"(wanted ? 16 : 0)
               : "memory");
}

/// Waits for this thread's copies. Others see them after a barrier.
__device__ __forceinline__ void await_copies() {
  asm volatile("cp.async.wait_all;" : : : "memory");
}

/// Within 2 ulp, and 0 below the smallest normal number.
__device__ __forceinline__ float quick_exp2(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

/// Two floats rounded to nearest even, as the halves of a word.
template <class T>
__device__ __forceinline__ uint32_t narrow_pair(float low, float high) {
  uint32_t word;
  if constexpr (std::is_same_v<T, BFloat16>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  }
  return word;
}

__device__ __forceinline__ float widen_f16(uint16_t bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

/// A kernel is its argument's call operator. As a grid constant, the argument can be indexed and
/// pointed into without a copy.
template <class Argument>
__global__ void __launch_bounds__(Argument::kThreads, Argument::kResident)
    entry(const __grid_constant__ Argument argument) {
  argument();
}

template <class Argument>
void allow_shared_memory(size_t bytes) {
  driver::check(
      cudaFuncSetAttribute(reinterpret_cast<const void*>(entry<Argument>),
                           cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(bytes)),
      "cudaFuncSetAttribute");
}

template <class Argument>
void start_kernel(driver::Grid grid, const Argument& argument) {
  driver::launch(reinterpret_cast<const void*>(entry<Argument>), grid, &argument);
}

}  // namespace jagbench::cuda

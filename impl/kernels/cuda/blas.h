#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>

#include "impl/core/dtype.h"

// The seam over cuBLAS. Arguments are cuBLAS's own, so matrices are column-major: C = op(A) op(B) +
// beta C, where C is m by n. Products accumulate in f32, without TF32, and round once.
namespace jagbench::cuda::blas {

struct Shape {
  bool transpose_a;
  bool transpose_b;
  int m, n, k;
  int lda, ldb, ldc;

  friend bool operator==(const Shape&, const Shape&) = default;
};

struct Gemm {
  Shape shape;
  const std::byte* a;
  const std::byte* b;
  std::byte* c;
};

struct Types {
  DType inputs;
  DType output;  ///< The same, or f32.
};

/// cublasGemmEx.
void gemm(const Gemm& gemm, Types types, float beta);

/// cublasLtMatmul, adding the m elements of `bias` to each column. False, having done nothing, if
/// the library has no kernel for these sizes and addresses.
bool gemm_with_bias(const Gemm& gemm, DType dtype, const std::byte* bias);

/// In elements.
struct Strides {
  int64_t a, b, c;
};
/// cublasGemmStridedBatchedEx.
void gemm_strided(const Gemm& first, DType dtype, Strides strides, int count, float beta);

/// Arrays on the GPU, of pointers that must each pass `suits_pointer_array`.
struct Pointers {
  const void* const* a;
  const void* const* b;
  void* const* c;
};

/// The library cannot inspect pointers that are on the GPU. For 16-bit types its manual demands an
/// alignment that follows from k. It may also choose its loads by a matrix's leading dim, in any
/// type.
inline bool suits_pointer_array(const void* pointer, int k, int leading, DType dtype) {
  const auto follows = [&](int64_t elements) {
    return reinterpret_cast<intptr_t>(pointer) % std::gcd(16, elements * size_of(dtype)) == 0;
  };
  return follows(leading) && (dtype == DType::f32 || follows(k));
}

/// cublasGemmBatchedEx.
void gemm_batched(const Shape& shape, DType dtype, Pointers pointers, int count, float beta);

/// cublasGemmGroupedBatchedEx, with one product in each group. `shapes` is on the host. False,
/// having done nothing, if the library does not support them.
bool gemm_grouped(const Shape* shapes, DType dtype, Pointers pointers, int count, float beta);

}  // namespace jagbench::cuda::blas

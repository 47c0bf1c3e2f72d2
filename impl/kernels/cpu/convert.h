#pragma once

#include <cstddef>
#include <cstdint>

#include "impl/core/dtype.h"

// Between contiguous elements of a float type and the type that arithmetic is done in, which is at
// least as wide. Narrowing rounds once, to nearest even.
namespace jagbench::cpu {

void widen(DType dtype, const std::byte* from, int64_t count, float* to);
void widen(DType dtype, const std::byte* from, int64_t count, double* to);
void narrow(const float* from, int64_t count, DType dtype, std::byte* to);
void narrow(const double* from, int64_t count, DType dtype, std::byte* to);
/// The same for `rows` rows of a 16-bit type, whose starts are so many elements apart.
void widen_rows(DType dtype, const std::byte* from, int64_t from_step, int64_t rows, int64_t count,
                float* to, int64_t to_step);
void narrow_rows(const float* from, int64_t from_step, int64_t rows, int64_t count, DType dtype,
                 std::byte* to, int64_t to_step);

/// To a 16-bit type, past the cache.
void narrow_streaming(const float* from, int64_t count, DType dtype, std::byte* to, bool fetch);

/// Copies `rows` rows of `bytes`, whose starts are so many bytes apart. Where rows are short, it is
/// much faster than a memcpy for each.
void copy_rows(const std::byte* from, int64_t from_step, int64_t rows, int64_t bytes, std::byte* to,
               int64_t to_step);

template <class A>
constexpr DType kDTypeOf = sizeof(A) == 8 ? DType::f64 : DType::f32;

}  // namespace jagbench::cpu

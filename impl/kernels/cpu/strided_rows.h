#pragma once

#include "impl/kernels/segments.h"

// Copies between contiguous memory and rows with any strides. None of these allocates.
namespace jagbench::cpu {

void read_rows(const Tensor& from, int64_t first_row, int64_t rows, std::byte* to);
void write_rows(const std::byte* from, const Tensor& to, int64_t first_row, int64_t rows);

/// to[j][i] = from[i][j], for `height` rows of `width`. Strides are in elements.
void transpose_block(DType dtype, int64_t height, int64_t width, const void* from,
                     int64_t from_stride, void* to, int64_t to_stride);

/// Rows of a segment, whether or not it is strided.
void read_rows(const Segments& from, int64_t segment, int64_t first_row, int64_t rows,
               std::byte* to);

}  // namespace jagbench::cpu

#pragma once

#include "impl/kernels/cpu/stores.h"
#include "impl/kernels/segments.h"

// Copies between contiguous memory and rows with any strides. None of these allocates.
namespace jagbench::cpu {

void read_rows(const Tensor& from, int64_t first_row, int64_t rows, std::byte* to);
void write_rows(const std::byte* from, const Tensor& to, int64_t first_row, int64_t rows);

/// Between two views of `shape`, whose strides `from` and `to` are in elements.
void copy_strided(const Dims& shape, DType dtype, const std::byte* source, const Dims& from,
                  std::byte* target, const Dims& to);

/// Rows of a segment, whether or not it is strided.
void read_rows(const Segments& from, int64_t segment, int64_t first_row, int64_t rows,
               std::byte* to, Stores stores = Stores::cached);

}  // namespace jagbench::cpu

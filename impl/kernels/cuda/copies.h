#pragma once

#include "impl/kernels/cuda/kernels.h"

// Copies that no op makes: those of `Gpu`, which has their contracts. `scratch` gives their
// tables.
namespace jagbench::cuda {

void copy_strided(const Tensor& from, const Tensor& to);
void gather(std::span<const Tensor> items, const Segments& target, uint64_t padding,
            const Allocator& scratch);
void copy_all(std::span<const Tensor> from, std::span<const Tensor> to, const Allocator& scratch);

/// Reads all of `zeros`, whose size is a multiple of 16. Unlike a fill, it leaves the cache with
/// nothing to write back during whatever is timed next.
void read_zeros(const Tensor& zeros);

}  // namespace jagbench::cuda

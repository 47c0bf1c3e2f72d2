#pragma once

#include <span>

#include "impl/core/tensor.h"

namespace jagbench {

/// Whether the stretches of memory that two tensors span meet. Their elements may still be
/// distinct.
bool may_share_memory(const Tensor& first, const Tensor& second);

/// Refuses, as the target of a write, tensors any two of whose elements are the same memory, in one
/// tensor or across them. It is exact: column slices of one matrix pass.
void require_no_overlap(std::span<const Tensor> tensors);

}  // namespace jagbench

#pragma once

#include "impl/core/value.h"

// Copies to, from and within a GPU.
namespace jagbench {

/// Whether one copy of bytes takes each element to its place.
bool lie_alike(const Tensor& from, const Tensor& to);

/// What `copy` does when either tensor is on a GPU. With `non_blocking`, a pinned tensor may be in
/// use until the GPU is synchronised. A change of dtype is made on the host.
void transfer(const Tensor& from, const Tensor& to, bool non_blocking = false);

/// The same views of copies of their whole storages, made by `allocator`: strides, alignment, holes
/// and whatever lies in them are all kept.
Values mirrored(const Values& values, const Allocator& allocator);

/// `values` themselves, or for those on a GPU, copies of their elements.
Values on_host(const Values& values);

}  // namespace jagbench

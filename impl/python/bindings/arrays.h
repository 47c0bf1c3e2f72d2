#pragma once

#include <nanobind/nanobind.h>

#include "impl/core/tensor.h"

// Tensors to and from a framework's arrays.
namespace jagbench::python {

enum class Framework : uint8_t { numpy, torch };

/// A view of anything that speaks DLPack, which it keeps alive. Refuses what is not on the host.
/// Elements that are not aligned to their size are copied, or refused if they must be `writable`.
Tensor borrow(nanobind::handle array, bool writable);

/// An array that keeps `tensor` alive.
nanobind::object lend(const Tensor& tensor, Framework framework);

}  // namespace jagbench::python

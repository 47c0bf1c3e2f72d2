#pragma once

#include <dlpack/dlpack.h>

#include <memory>

#include "impl/core/tensor.h"

// Tensors to and from DLPack's description of them. No element is copied.
namespace jagbench {

DLDataType to_dlpack(DType dtype);
DLDevice to_dlpack(Device device);

/// It points into `tensor`, which must stay where it is. On the meta device its data is null.
DLTensor to_dlpack(const Tensor& tensor);

/// A view of memory that stays valid while `lender` lives, on `gpu` if there is one. Refuses a
/// dtype, rank, stride or alignment that a Tensor cannot have. It does not look at the device.
Tensor from_dlpack(const DLTensor& view, std::shared_ptr<void> lender, GpuMemory* gpu = nullptr);

}  // namespace jagbench

#include "impl/core/dlpack.h"

#include "impl/core/error.h"

namespace jagbench {
namespace {

DType dtype_of(DLDataType type) {
  for (size_t index = 0; index < dtype_names().size(); ++index) {
    const DLDataType known = to_dlpack(static_cast<DType>(index));
    if (type.code == known.code && type.bits == known.bits && type.lanes == 1)
      return static_cast<DType>(index);
  }
  const char* kind = type.code == kDLInt ? "integer" : type.code == kDLUInt ? "unsigned" : "other";
  refuse("the dtype ({}, {} bits) is not f64, f32, bf16, f16, i64 or u8{}", kind, type.bits,
         type.code == kDLInt ? "; convert it to int64" : "");
}

}  // namespace

DLDataType to_dlpack(DType dtype) {
  const DLDataTypeCode code = dtype == DType::bf16  ? kDLBfloat
                              : dtype == DType::i64 ? kDLInt
                              : dtype == DType::u8  ? kDLUInt
                                                    : kDLFloat;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

DLDevice to_dlpack(Device device) { return {is_gpu(device) ? kDLCUDA : kDLCPU, 0}; }

DLTensor to_dlpack(const Tensor& tensor) {
  return {.data = tensor.device() == Device::meta ? nullptr : tensor.data(),
          .device = to_dlpack(tensor.device()),
          .ndim = tensor.rank(),
          .dtype = to_dlpack(tensor.dtype()),
          .shape = const_cast<int64_t*>(tensor.shape().begin()),
          .strides = const_cast<int64_t*>(tensor.strides().begin()),
          .byte_offset = 0};
}

Tensor from_dlpack(const DLTensor& view, std::shared_ptr<void> lender, GpuMemory* gpu) {
  const DType dtype = dtype_of(view.dtype);
  Dims shape;
  for (int dim = 0; dim < view.ndim; ++dim) shape.push_back(view.shape[dim]);
  const bool none = shape.product() == 0;
  Dims strides = shape.contiguous_strides();
  int64_t extent = none ? 0 : 1;
  for (int dim = 0; !none && dim < view.ndim; ++dim) {
    if (view.strides != nullptr && shape[dim] > 1) strides[dim] = view.strides[dim];
    if (strides[dim] < 0) refuse("dim {} has the negative stride {}", dim, strides[dim]);
    extent = checked_sum(extent, checked_product(shape[dim] - 1, strides[dim]));
  }
  // An empty tensor's address may be null, which here would mean the meta device.
  alignas(8) static std::byte nowhere;
  std::byte* data = none ? &nowhere : static_cast<std::byte*>(view.data) + view.byte_offset;
  if (reinterpret_cast<uintptr_t>(data) % static_cast<uintptr_t>(size_of(dtype)) != 0)
    refuse("the elements are not aligned to their size");
  const int64_t bytes = checked_product(extent, size_of(dtype));
  return Tensor::over(std::make_shared<Storage>(data, bytes, gpu, std::move(lender)), dtype)
      .as_strided(shape, strides);
}

}  // namespace jagbench

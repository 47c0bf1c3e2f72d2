#include "impl/python/bindings/arrays.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

#include "impl/core/allocator.h"
#include "impl/core/dlpack.h"
#include "impl/core/error.h"

namespace jagbench::python {
namespace {

namespace nb = nanobind;

/// The kernels need each element at a multiple of its size, which a weight that is mapped from a
/// checkpoint may not be. Such a view is copied, with its strides.
Tensor aligned_for_reading(DLTensor view, std::shared_ptr<void> lender) {
  std::byte* const first = static_cast<std::byte*>(view.data) + view.byte_offset;
  const uintptr_t excess = reinterpret_cast<uintptr_t>(first) % std::max(view.dtype.bits / 8U, 1U);
  if (excess == 0) return from_dlpack(view, std::move(lender));
  // This view is never read. It checks the dtype and the strides, and finds their extent.
  view.data = first - excess;
  view.byte_offset = 0;
  const Tensor layout = from_dlpack(view, std::move(lender));
  const int64_t bytes = layout.storage().bytes();
  const Tensor copy = Tensor::empty({bytes / size_of(layout.dtype())}, layout.dtype());
  if (bytes > 0) std::memcpy(copy.data(), first, static_cast<size_t>(bytes));
  return copy.as_strided(layout.shape(), layout.strides());
}

template <class Array>
Tensor borrow_as(nb::handle object) {
  auto array = std::make_shared<Array>();
  if (!nb::try_cast(object, *array, /*convert=*/false) || !array->is_valid()) {
    if (!Array::ReadOnly) {
      borrow(object, false);
      refuse("it is read-only, and would be updated in place");
    }
    refuse("DLPack cannot describe its dtype, byte order or strides");
  }
  const nb::dlpack::dtype dtype = array->dtype();
  const DLTensor view{.data = array->data_handle(),
                      .device = {kDLCPU, 0},
                      .ndim = static_cast<int>(array->ndim()),
                      .dtype = {dtype.code, dtype.bits, dtype.lanes},
                      .shape = const_cast<int64_t*>(array->shape_ptr()),
                      .strides = const_cast<int64_t*>(array->stride_ptr()),
                      .byte_offset = array->byte_offset()};
  const int device = array->device_type();
  if (device != nb::device::cpu::value && device != nb::device::cuda_host::value)
    refuse("it is not on the cpu");
  return Array::ReadOnly ? aligned_for_reading(view, std::move(array))
                         : from_dlpack(view, std::move(array));
}

template <class Target>
nb::object lend_as(const Tensor& tensor) {
  auto held = std::make_unique<Tensor>(tensor);
  const nb::capsule owner(held.get(), [](void* p) noexcept { delete static_cast<Tensor*>(p); });
  const DLTensor view = to_dlpack(*held.release());
  std::array<size_t, Dims::kMaxRank> shape{};
  std::ranges::copy(tensor.shape(), shape.begin());
  return nb::cast(nb::ndarray<Target>(view.data, static_cast<size_t>(view.ndim), shape.data(),
                                      owner, view.strides, {view.dtype.code, view.dtype.bits, 1}));
}

}  // namespace

Tensor borrow(nb::handle array, bool writable) {
  return writable ? borrow_as<nb::ndarray<>>(array) : borrow_as<nb::ndarray<nb::ro>>(array);
}

nb::object lend(const Tensor& tensor, Framework framework) {
  return framework == Framework::torch ? lend_as<nb::pytorch>(tensor) : lend_as<nb::numpy>(tensor);
}

}  // namespace jagbench::python

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "impl/core/allocator.h"
#include "impl/core/device.h"
#include "impl/core/dims.h"
#include "impl/core/dtype.h"

namespace jagbench {

/// A strided view of a Storage, which it keeps alive. Copying a Tensor copies no element.
class Tensor {
 public:
  Tensor() = default;

  /// Contiguous and uninitialised.
  static Tensor empty(const Dims& shape, DType dtype,
                      const Allocator& allocator = default_allocator(),
                      Purpose purpose = Purpose::values);
  /// Uninitialised and without gaps, its dims in memory in the order of `like`'s, which has the
  /// same rank. If `like` repeats elements it has no such order, and the result is contiguous.
  static Tensor empty_ordered(const Dims& shape, DType dtype, const Tensor& like,
                              const Allocator& allocator = default_allocator(),
                              Purpose purpose = Purpose::values);
  /// Contiguous, holding `values` (row-major) rounded to `dtype`.
  static Tensor of(const Dims& shape, DType dtype, std::span<const double> values,
                   const Allocator& allocator = default_allocator());
  /// An i64 vector, counted as an index.
  static Tensor index(std::span<const int64_t> values,
                      const Allocator& allocator = default_allocator());

  /// All of `storage`, as a vector.
  static Tensor over(std::shared_ptr<Storage> storage, DType dtype = DType::u8);

  bool defined() const { return storage_ != nullptr; }
  DType dtype() const { return dtype_; }
  Device device() const;
  int rank() const { return shape_.rank(); }
  const Dims& shape() const { return shape_; }
  /// In elements.
  const Dims& strides() const { return strides_; }
  int64_t elements() const { return shape_.product(); }
  /// Of the elements seen, not of the storage.
  int64_t bytes() const { return elements() * size_of(dtype_); }
  Storage& storage() const { return *storage_; }
  const std::shared_ptr<Storage>& shared_storage() const { return storage_; }

  /// On a GPU, the host must not dereference it.
  std::byte* data() const { return data_; }
  template <class T>
  T* data_as() const {
    return reinterpret_cast<T*>(data_);
  }

  /// Row-major with no gaps. The strides of dims of size 1 do not matter.
  bool is_contiguous() const;

  /// Without gaps or repeats, whatever the order of its dims.
  bool is_dense() const;

  /// Entries [start, start + length) of `dim`.
  Tensor narrow(int dim, int64_t start, int64_t length) const;
  /// Entry `index` of `dim`, without that dim.
  Tensor select(int dim, int64_t index) const;
  Tensor transpose(int first, int second) const;
  /// Repeats dims of size 1, by a stride of 0, to make `shape`, which has the same rank.
  Tensor expand(const Dims& shape) const;
  /// Any view that starts where this one does and stays within the storage.
  Tensor as_strided(const Dims& shape, const Dims& strides) const;
  /// The same elements in another shape. The tensor must be contiguous.
  Tensor reshape(const Dims& shape) const;

  /// The same view of another storage, of the same size.
  Tensor within(std::shared_ptr<Storage> storage) const;

  /// The elements in row-major order.
  std::vector<double> to_doubles() const;
  /// Overwrites the elements, in row-major order. Refuses if any two share memory.
  void assign(std::span<const double> values) const;

 private:
  std::shared_ptr<Storage> storage_;
  std::byte* data_ = nullptr;
  Dims shape_;
  Dims strides_;
  DType dtype_ = DType::f32;
};

/// Copies between tensors of one shape, with any strides and on any devices, rounding once if their
/// float types differ. Refuses a target whose elements share memory. Does nothing to a target on
/// the meta device.
void copy(const Tensor& from, const Tensor& to);

/// Whether two tensors on the host have the same shape, dtype and bits. Unlike ==, a NaN equals
/// itself.
bool same_bits(const Tensor& a, const Tensor& b);

/// `tensor` itself if it is contiguous already.
Tensor contiguous(const Tensor& tensor, const Allocator& allocator);

/// A contiguous copy, wherever `allocator` has its memory.
Tensor contiguous_copy(const Tensor& tensor, const Allocator& allocator = default_allocator(),
                       Purpose purpose = Purpose::values);

}  // namespace jagbench

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "impl/core/tensor.h"

namespace jagbench {

/// A batch of tensors that share a dtype, a device and a rank but not a shape. Like a Tensor it is
/// a view: copying one copies no element. Dims are numbered as the batch's: 0 counts the items, and
/// an item's own start at 1.
class Ragged {
 public:
  /// In `shape()`, a dim whose size is not the same for all items.
  static constexpr int64_t kRagged = -1;

  /// A batch of no items.
  Ragged() = default;

  /// A view over separately allocated tensors, with any strides and any number of ragged dims.
  /// `allocator` counts the table that holds them. `ragged_dim` is the one that ops take for L.
  static Ragged list(std::vector<Tensor> items, const Allocator& allocator = default_allocator(),
                     int ragged_dim = 1);

  /// Item i is entries [offsets[i], offsets[i + 1]) of `values` along its dim `ragged_dim - 1`, or,
  /// if `lengths` is defined, the first lengths[i] of those, which leaves holes. Both are
  /// contiguous i64 vectors, and must not change afterwards.
  static Ragged packed(Tensor values, Tensor offsets, Tensor lengths = {}, int ragged_dim = 1);

  int64_t size() const;
  /// One more than an item's rank; 0 for a batch of no items.
  int dim() const;
  /// Empty for a batch of no items. The ragged dim is kRagged even if all lengths are equal.
  std::vector<int64_t> shape() const;
  int ragged_dim() const { return ragged_dim_; }
  DType dtype() const { return dtype_; }
  Device device() const { return device_; }
  /// One row-major stretch of one storage, with no holes: the values of a packed batch, or the
  /// items of a list one after another.
  bool is_contiguous() const;

  /// A view, in constant time.
  Tensor item(int64_t index) const;
  /// The items as a list of views.
  Ragged unbind(const Allocator& allocator = default_allocator()) const;
  /// A view of items [begin, end).
  Ragged slice(int64_t begin, int64_t end) const;
  /// A view with two dims swapped, neither of them 0. The ragged dim moves with its data.
  Ragged transpose(int first, int second) const;
  /// An alias of the same storage. There is no tape to detach from.
  Ragged detach() const { return *this; }

  bool is_packed() const { return values_.defined(); }
  /// Only of a packed batch. `lengths` is undefined unless it has holes.
  const Tensor& values() const { return values_; }
  const Tensor& offsets() const { return offsets_; }
  const Tensor& lengths() const { return lengths_; }
  /// Only of a list.
  std::span<const Tensor> members() const;

 private:
  struct Table {
    std::vector<Tensor> items;
    Allocator allocator;
    std::shared_ptr<Storage> counted;
  };

  /// Keeps this batch's dtype, device and ragged dim, even with no items.
  Ragged list_of_views(std::vector<Tensor> items, const Allocator& allocator) const;

  std::shared_ptr<const Table> table_;
  Tensor values_;
  Tensor offsets_;
  Tensor lengths_;
  int ragged_dim_ = 1;
  DType dtype_ = DType::f32;
  Device device_ = Device::cpu;
};

/// As "(3, j, 4)", with a "j" for each ragged dim.
std::string shape_text(const Ragged& batch);

}  // namespace jagbench

#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "impl/core/tensor.h"

namespace jagbench {

/// A batch of tensors that share a dtype and a rank but not a shape. Like a Tensor it is a view:
/// copying one copies no element.
class Ragged {
 public:
  /// A batch of no items.
  Ragged() = default;

  /// A view over separately allocated tensors. `allocator` counts the table that holds them.
  static Ragged list(std::vector<Tensor> items, const Allocator& allocator = default_allocator());

  /// Item i is rows [offsets[i], offsets[i + 1]) of `values`. `offsets` is a contiguous i64 vector.
  static Ragged packed(Tensor values, Tensor offsets);

  int64_t size() const;
  DType dtype() const { return dtype_; }
  /// A view, in constant time.
  Tensor item(int64_t index) const;
  /// The items as a list of views.
  Ragged unbind(const Allocator& allocator = default_allocator()) const;

  bool is_packed() const { return values_.defined(); }
  /// Only of a packed batch.
  const Tensor& values() const { return values_; }
  const Tensor& offsets() const { return offsets_; }
  /// Only of a list.
  std::span<const Tensor> members() const;

 private:
  struct Table {
    std::vector<Tensor> items;
    std::shared_ptr<Storage> counted;
  };

  std::shared_ptr<const Table> table_;
  Tensor values_;
  Tensor offsets_;
  DType dtype_ = DType::f32;
};

}  // namespace jagbench

#pragma once

#include <vector>

#include "impl/core/ragged.h"

namespace jagbench {

/// Tensors joined along one dim without copying any element. It keeps its members alive, shows
/// later writes to them, and costs only its table.
class Concatenation {
 public:
  /// The members may have any strides, and must agree in all but the size of `dim`. There must be
  /// one.
  explicit Concatenation(std::vector<Tensor> members, int dim = 0,
                         const Allocator& allocator = default_allocator());

  /// As if the members had been copied into one tensor.
  const Dims& shape() const { return shape_; }
  DType dtype() const { return members_.dtype(); }

  /// The members as a batch that is ragged in the joined dim: what `loop` and `foreach` run on as
  /// it is.
  const Ragged& members() const { return members_; }

  /// One element.
  double at(const Dims& index) const;
  /// Entry `index` of the joined dim, without that dim: a view of the member that has it.
  Tensor operator[](int64_t index) const;
  /// Entries [start, start + length) of any dim, still without a copy.
  Concatenation narrow(int dim, int64_t start, int64_t length) const;

  /// The copy that an ordinary concatenation makes.
  Tensor materialise() const;
  /// Writes through to the members. Refuses, before writing, if any of their elements share memory.
  void copy_from(const Tensor& source) const;

 private:
  std::span<const int64_t> starts() const;
  /// `whole`, which has this shape, cut as the members are.
  Ragged split(const Tensor& whole) const;

  Allocator allocator_;
  int dim_;
  Ragged members_;
  Tensor starts_;
  Dims shape_;
};

}  // namespace jagbench

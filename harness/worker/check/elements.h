#pragma once

#include <vector>

#include "impl/core/random.h"
#include "impl/core/value.h"

namespace jagbench {

/// Where one element of an operand is, whatever its layout.
struct ElementPlace {
  int64_t item;
  /// In the row-major order of that item, or of a dense operand.
  int64_t index;

  /// A view of that element alone.
  Tensor in(const Value& value) const;
};

/// `count` places, drawn alike from all the elements of `value`. None if it has no elements.
std::vector<ElementPlace> random_places(const Value& value, size_t count, Random& random);

/// The bytes of a view of one element, which must be on the host.
uint64_t bits_of(const Tensor& element);

/// A hash of the shapes, dtypes and elements of `values`, which must be on the host.
uint64_t digest_of(const Values& values);

}  // namespace jagbench

#pragma once

#include "impl/ops/op.h"

namespace jagbench {

/// How the filter of a `conv2d` problem moves over an image.
struct Convolution {
  /// Refuses a stride or a padding that is out of range.
  explicit Convolution(const Problem& problem);

  /// A side is 0 if the filter does not fit along it.
  Extent output_of(Extent image) const;

  Extent filter;
  int64_t stride;
  int64_t padding;
};

}  // namespace jagbench

#pragma once

#include "impl/kernels/segments.h"

namespace jagbench::cpu {

/// One segment of an operand of i64 items <L>, strided or not.
class Indices {
 public:
  Indices(const Segments& segments, int64_t segment) {
    if (segments.views == nullptr) {
      first_ = segments.data<const int64_t>(segment);
      return;
    }
    const Tensor& view = segments.view(segment);
    step_ = view.strides()[0];
    first_ = view.data_as<const int64_t>() + segments.first_row(segment) * step_;
  }

  int64_t operator[](int64_t row) const { return first_[row * step_]; }

 private:
  const int64_t* first_;
  int64_t step_ = 1;
};

/// Inputs are validated before a kernel sees them, but may be written to afterwards. So kernels
/// take whatever fails this for padding, and never follow it.
inline bool is_within(int64_t index, int64_t limit) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(limit);
}

}  // namespace jagbench::cpu

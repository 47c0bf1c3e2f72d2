#pragma once

#include "impl/kernels/cuda/kernels.h"

namespace jagbench::cuda {

/// For kernels in which every thread needs its item's length. A padded layout has only its mask, so
/// it pays a small launch to count that, as it would in a framework.
class RealLengths {
 public:
  explicit RealLengths(const KernelSetup& setup);

  /// On the GPU, one for each segment. Null if there is no mask, and the segments' own hold.
  const int64_t* of(const Segments& segments) const;

 private:
  Tensor lengths_;
};

}  // namespace jagbench::cuda

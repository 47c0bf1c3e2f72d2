#pragma once

#include "impl/kernels/cuda/tiling.h"

namespace jagbench::cuda {

/// A row's statistics, which layer_norm's backward pass keeps for its weight's gradient.
struct RowScale {
  float mean;
  float inverse_deviation;
};

/// The gradients of dense inputs: sums down the columns of grad_y, plain and weighted by x, over
/// each item or over all the launches of a call.
class ColumnSums {
 public:
  /// An output that is undefined is not computed.
  ColumnSums(const KernelSetup& setup, int64_t width, Tensor plain, Tensor weighted, bool per_item);

  /// With `scales`, one for each of the launch's rows, x is normalised first.
  void add(const Launch& launch, const Segments& grad_y, const Segments& x,
           const RowScale* scales = nullptr);
  /// Once a call, after the last launch.
  void finish();

 private:
  DType dtype_;
  int64_t width_;
  /// Of all the launches of a call.
  int64_t segments_;
  bool per_item_;
  Tensor plain_;
  Tensor weighted_;
  /// Both sums so far, unrounded.
  Tensor running_;
  Tiler tiler_;
  int64_t segments_done_ = 0;
};

}  // namespace jagbench::cuda

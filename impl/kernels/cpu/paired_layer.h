#pragma once

#include "impl/kernels/cpu/packed_weight.h"

namespace jagbench::cpu {

/// A linear layer in bf16, for a CPU that multiplies two of its elements at a time. Neighbours in a
/// row pass through the GEMM as one float.
class PairedLayer {
 public:
  using Element = uint16_t;

  static bool suits(const KernelSetup& setup, bool backward);
  /// Backward, it takes grad_y to grad_x.
  PairedLayer(const KernelSetup& setup, bool backward);

  const PackedWeight<float>& weight() const { return weight_; }
  void pack(const Threads& threads);
  void multiply(const Element* const* left, int64_t rows, float* const* out, int64_t first_panel,
                int64_t end_panel, FetchQueue* upcoming) const;

 private:
  /// Slowly, but with subnormal numbers.
  void multiply_exactly(const Element* left, float* out, int64_t first, int64_t end) const;

  Tensor given_;
  /// A row for each column of the result: what was given or, backward, room for its transpose.
  Tensor matrix_;
  bool backward_;
  Tensor bias_;
  PackedWeight<float> weight_;
  bool weight_has_subnormal_ = false;
};

}  // namespace jagbench::cpu

#pragma once

#include "impl/kernels/cuda/kernels.h"

namespace jagbench::cuda {

/// q, k, v and y. A row's heads are contiguous, but rows may be further apart than that.
using AttentionOperands = std::array<Segments, 4>;

struct Heads {
  /// `scale` is the op's.
  Heads(int64_t heads, int64_t groups, int64_t head_size, bool is_causal, double scale);

  int count;
  int in_group;
  int64_t size;
  bool causal;
  /// The scale is split into a sign, which may be 0 and goes onto the queries, and a positive
  /// factor, which is applied after a row's peak has been taken away. Applied before, its rounding
  /// could make a huge peak's own exponential overflow. The factor is for powers of 2.
  float sign;
  float factor;
};

void attend(DType dtype, const Heads& heads, const AttentionOperands& operands);

/// For 16-bit types, a sign that is not 0, and heads of up to kLargestFlashHead that are all
/// aligned to 16 bytes.
void attend_on_tensor_cores(DType dtype, const Heads& heads, const AttentionOperands& operands);
inline constexpr int kLargestFlashHead = 128;

/// For anything.
void attend_plainly(DType dtype, const Heads& heads, const AttentionOperands& operands);

/// After either, under a block-diagonal mask: takes other items' NaNs and infinities out of y.
void repair_leaks(DType dtype, const Heads& heads, const AttentionOperands& operands);

}  // namespace jagbench::cuda

#pragma once

#include "impl/kernels/cpu/attention_heads.h"
#include "impl/kernels/cpu/schedule.h"
#include "impl/kernels/cpu/short_head.h"

namespace jagbench::cpu {

/// Attention for segments of few queries and few keys, in float. Tiles would spend more on their
/// bookkeeping and transposing than on the arithmetic.
class AttentionShort {
 public:
  AttentionShort(const KernelSetup& setup, const AttentionShape& shape);

  bool suits(const AttentionInputs& inputs, const Piece& rows) const;

  /// Does a whole segment in groups [first, end), and returns the first that it has not done. That
  /// is before the end only if a value that is not finite could reach another item of a bin.
  int64_t run(const AttentionInputs& inputs, const Heads& y, int part, int64_t segment,
              int64_t first, int64_t end) const;

 private:
  AttentionShape shape_;
  bool fetches_;
  AttendShort attend_;
  /// For each thread, those of q, k, v and y that the routine cannot use in place.
  Sheets<float> staged_;
};

}  // namespace jagbench::cpu

#pragma once

#include "impl/kernels/cpu/attention_heads.h"
#include "impl/kernels/cpu/decode_step.h"
#include "impl/kernels/cpu/item_pass.h"

namespace jagbench::cpu {

/// Attention for items of a few queries, such as those of a step of decoding. That is bound by
/// memory, so the keys are read once and in order, with all their groups, and threads share them
/// whichever items they belong to.
template <class A>
class AttentionDecode {
 public:
  /// Whether any item of the problem is one for this.
  static bool suits(const KernelSetup& setup, const AttentionShape& shape);

  AttentionDecode(const KernelSetup& setup, const AttentionShape& shape);

  /// Does those segments that it suits, and returns a byte for each: 1 if it is done.
  const uint8_t* run(const AttentionInputs& inputs, const Heads& y);

 private:
  Decoding<A> decoding_of(const Task& task, int64_t rows) const;
  /// The piece's rows are keys, counted from the first that any query sees.
  void summarise(const AttentionInputs& inputs, const Task& task) const;
  void finish(const Heads& y, const Task& task) const;
  /// Copies what the routines cannot read in place. Keys from `real` on become zeros.
  KeyRows staged(const Heads& operand, const Sheets<A>& sheets, const Task& task, int64_t first,
                 int64_t count, int64_t real) const;

  AttentionShape shape_;
  Threads threads_;
  DecodeRoutines<A> routines_;
  int64_t most_queries_;
  int64_t result_step_;
  Scratch<uint8_t> done_;
  Scratch<int64_t> key_offsets_;
  Sheets<A> queries_;
  Sheets<A> keys_;
  Sheets<A> values_;
  Scratch<A> weights_;
  ItemPass<A> pass_;
};

extern template class AttentionDecode<float>;
extern template class AttentionDecode<double>;

}  // namespace jagbench::cpu

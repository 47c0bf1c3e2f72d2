#pragma once

#include "impl/kernels/cpu/attention_tiling.h"

namespace jagbench::cpu {

/// Up to kBlockRows rows, of any items, that one thread has.
template <class A>
struct LayerBlock {
  int part;
  /// The block is rows [first, first + count) of these, counted through all the segments.
  const Segments& segments;
  int64_t first;
  int64_t count;
  /// The rows of x, contiguous, and the thread's to change.
  A* stream;
  /// Each row's q, k and v, side by side. Attention's result takes the place of q.
  A* projected;
  int64_t projected_step;
};

/// Three steps on a few whole items at a time: the input projection; self-attention; and all the
/// rest, fused, on one block of rows after another. A layer supplies the first and the last.
template <class A>
class TransformerLayer : public Kernel {
 public:
  void launch(const Launch& launch) final;

 protected:
  /// `key_width` is the columns of k, and of v.
  TransformerLayer(const KernelSetup& setup, int64_t key_width, bool causal);

  /// The most that a block has.
  int64_t block_rows() const { return std::min(kBlockRows, capacity_); }
  const AttentionShape& attention_shape() const { return attention_.shape(); }

 private:
  /// Fills the block's `projected`.
  virtual void project(const LayerBlock<A>& block) const = 0;
  /// Turns its `stream` into y.
  virtual void finish_rows(const LayerBlock<A>& block) const = 0;

  void do_segments(const Launch& launch, int64_t first, int64_t end) const;

  size_t x_;
  size_t y_;
  DType dtype_;
  int64_t width_;
  Threads threads_;
  int64_t capacity_;
  AttentionTiling<A> attention_;
  Sheets<A> projected_;
  Scratch<A> streams_;
};

extern template class TransformerLayer<float>;
extern template class TransformerLayer<double>;

}  // namespace jagbench::cpu

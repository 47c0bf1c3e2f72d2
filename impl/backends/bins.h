#pragma once

#include <vector>

#include "impl/backends/backend.h"
#include "impl/core/bin_packing.h"

namespace jagbench {

/// Where items of some lengths lie in the bins of `block-masked`. A bin has its items in the
/// batch's order, and then padding, up to the width of the fullest.
class Bins {
 public:
  /// `packing` may have been made for other lengths of the same items. `context` must outlive this.
  Bins(const BinPacking& packing, Lengths lengths, const Context& context);

  // One of these two is called, once. It says what kernels take for a segment.
  void describe_bins(bool with_mask, bool with_block_mask);
  void describe_items();

  const Lengths& lengths() const { return lengths_; }
  /// Padding included.
  int64_t rows() const { return slots_.total_rows(); }
  /// They lack what differs from operand to operand: `base` and `row_bytes`.
  const Segments& segments() const { return segments_; }

  /// A RowSpan for each row: where its item lies in the same bin of `keys`.
  Tensor block_mask_over(const Bins& keys) const;

  /// `bins` has `rows()` rows, here and below.
  void copy_in(const Operand& operand, const Ragged& batch, const Tensor& bins) const;
  Ragged items_in(const Tensor& bins) const;

 private:
  /// Counted through all the bins.
  int64_t first_row(int64_t item) const { return first_rows_.data_as<const int64_t>()[item]; }
  /// A copy that lasts as long as this. Null on the CPU.
  const int64_t* on_gpu(const Tensor& index);

  const Context& context_;
  Lengths lengths_;
  /// Of each bin.
  Lengths real_rows_;
  Tensor first_rows_;
  /// For copying items in: the items as they follow each other in memory, and as segments that each
  /// reach to the next item, and so take in the padding.
  Tensor order_;
  Tensor slot_offsets_;
  Segments slots_;
  Tensor item_offsets_;
  Tensor mask_;
  Tensor block_mask_;
  std::vector<Tensor> gpu_indices_;
  Segments segments_;
};

}  // namespace jagbench

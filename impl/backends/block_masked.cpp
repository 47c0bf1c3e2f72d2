#include "impl/backends/block_masked.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <deque>
#include "impl/backends/bins.h"
#include "impl/backends/strategy.h"
#include "impl/core/bin_packing.h"
#include "impl/kernels/gpu_limits.h"

namespace jagbench {
namespace {

BinPacking packing_of(const Lengths& lengths) {
  return best_fit_decreasing(lengths.values(), lengths.longest());
}

template <class Predicate>
bool any_operand(const Problem& problem, const Predicate& holds) {
  return std::ranges::any_of(problem.inputs, holds) || std::ranges::any_of(problem.outputs, holds);
}

/// Each operand is one dense tensor of bins. There is one launch.
class BlockMaskedLayout final : public Strategy {
 public:
  BlockMaskedLayout(const Problem& problem, const Context& context)
      : problem_(problem),
        context_(context),
        whole_bins_(computes_whole_bins(problem)),
        packing_(packing_of(problem.lengths)) {
    bins_for(problem.lengths);
  }

  void add_input(const Operand& operand, const Ragged& batch) override {
    add_output(operand, false);
    bins_of_.back()->copy_in(operand, batch, tensors_.back());
  }

  void add_output(const Operand& operand, bool /*like_first*/) override {
    const Bins& bins = *bins_of_.emplace_back(&bins_for(operand.lengths));
    const Tensor& tensor =
        tensors_.emplace_back(Tensor::empty(operand.shape.with_front(bins.rows()), operand.dtype,
                                            context_.allocator, Purpose::padding));
    tensor.storage().claim(operand.bytes());
    Segments& segments = segments_.emplace_back(bins.segments());
    segments.base = tensor.data();
    segments.row_bytes = operand.row_bytes();
  }

  void plan() override {
    // The first lengths are the queries', and any others are the keys'.
    segments_[0].key_blocks = segments_[0].blocks;
    if (bins_.size() == 1 || !masks_blocks()) return;
    key_blocks_ = bins_.front().block_mask_over(bins_.back());
    segments_[0].key_blocks = key_blocks_.data_as<const RowSpan>();
  }

  bool masked() const override { return whole_bins_ && problem_.op->padded_with_mask; }
  bool has_gaps() const override { return !whole_bins_; }

  LaunchLimits largest_launch() const override {
    return {segments_[0].count, segments_[0].total_rows(), whole_bins_,
            whole_bins_ ? bins_.back().rows() : 0};
  }

  int64_t launch_all(Kernel& kernel) override {
    kernel.launch({.operands = segments_});
    return 1;
  }

  Ragged view(size_t operand) const override {
    return bins_of_[operand]->items_in(tensors_[operand]);
  }

 private:
  bool masks_blocks() const {
    return whole_bins_ && problem_.op->row_mixing == RowMixing::attention;
  }

  /// Operands of equal lengths share their masks and indices.
  const Bins& bins_for(const Lengths& lengths) {
    for (const Bins& known : bins_) {
      if (known.lengths().values() == lengths.values()) return known;
    }
    Bins& bins = bins_.emplace_back(packing_, lengths, context_);
    whole_bins_ ? bins.describe_bins(masked(), masks_blocks()) : bins.describe_items();
    return bins;
  }

  const Problem& problem_;
  const Context& context_;
  bool whole_bins_;
  BinPacking packing_;
  std::deque<Bins> bins_;
  Tensor key_blocks_;
  /// These three are by operand.
  std::vector<const Bins*> bins_of_;
  std::vector<Tensor> tensors_;
  std::vector<Segments> segments_;
};

std::optional<std::string> why_not_in_bins(const Problem& problem) {
  if (problem.has_images() && !problem.computes_padding)
    return "block-masked packs sequences, and not images";
  const auto has_other_items = [&](const Operand& operand) {
    return operand.is_ragged() && operand.lengths.size() != problem.batch();
  };
  if (any_operand(problem, has_other_items))
    return "block-masked needs every input and output to have the same items";
  const auto has_other_lengths = [&](const Operand& operand) {
    return operand.is_ragged() &&
           (operand.planar || operand.lengths.values() != problem.lengths.values());
  };
  const int64_t most = is_gpu(problem.device) ? kMostAttentionRows : INT32_MAX;
  // A bin of queries may have all the keys.
  const auto is_too_long = [&](const Operand& operand) {
    return (has_other_lengths(operand) ? operand.lengths.total() : operand.lengths.longest()) >
           most;
  };
  if (problem.op->row_mixing == RowMixing::attention && any_operand(problem, is_too_long))
    return fmt::format("the mask of block-masked takes bins of at most {} rows", most);
  return std::nullopt;
}

}  // namespace

int64_t block_masked_bins(const Lengths& lengths) { return packing_of(lengths).bins; }

bool computes_whole_bins(const Problem& problem) {
  const auto is_per_item = [](const Operand& operand) { return operand.role == Role::per_item; };
  return problem.op->row_mixing != RowMixing::any && !any_operand(problem, is_per_item);
}

namespace strategies {

Backend block_masked() {
  Backend backend = strategy_backend(
      "block-masked", "items bin-packed into rows of one width, and a block-diagonal mask",
      BatchLayout::block_masked,
      std::make_unique<BlockMaskedLayout, const Problem&, const Context&>);
  backend.why_unsupported = [usual = backend.why_unsupported](const Problem& problem) {
    const std::optional<std::string> reason = usual(problem);
    return reason ? reason : why_not_in_bins(problem);
  };
  backend.only_if_named = true;
  return backend;
}

}  // namespace strategies
}  // namespace jagbench

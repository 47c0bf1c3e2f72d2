#include "impl/backends/block_masked.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "impl/backends/item_copies.h"
#include "impl/backends/strategy.h"
#include "impl/core/bin_packing.h"

namespace jagbench {
namespace {

BinPacking packing_of(const Lengths& lengths) {
  return best_fit_decreasing(lengths.values(), lengths.longest());
}

template <class Predicate>
bool any_operand(const Problem& problem, const Predicate& holds) {
  return std::ranges::any_of(problem.inputs, holds) || std::ranges::any_of(problem.outputs, holds);
}

/// Each operand is one dense tensor of bins. A bin has its items in the batch's order, and then
/// padding. There is one launch.
class BlockMaskedLayout final : public Strategy {
 public:
  BlockMaskedLayout(const Problem& problem, const Context& context);

  void add_input(const Operand& operand, const Ragged& batch) override;
  void add_output(const Operand& operand, bool like_first) override;
  bool masked() const override { return mask_.defined(); }
  bool has_gaps() const override { return !whole_bins_; }
  LaunchLimits largest_launch() const override {
    return {shape_.count, shape_.total_rows(), whole_bins_};
  }
  int64_t launch_all(Kernel& kernel) override {
    kernel.launch({.operands = segments_});
    return 1;
  }
  Ragged view(size_t operand) const override;

 private:
  /// Returns the real rows of each bin.
  std::vector<int64_t> place_items();
  void describe_bins(const Op& op, std::vector<int64_t> real_rows);
  void describe_items();
  Tensor make_block_mask() const;
  /// A copy that lasts as long as this layout. Null on the CPU.
  const int64_t* on_gpu(const Tensor& index);

  const Context& context_;
  const Lengths& lengths_;
  bool whole_bins_;
  int64_t width_;
  int64_t bins_ = 0;
  /// The row at which each item starts, counted through all the bins.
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
  /// What the segments of all operands have in common.
  Segments shape_;
  std::vector<Tensor> tensors_;
  std::vector<Segments> segments_;
};

BlockMaskedLayout::BlockMaskedLayout(const Problem& problem, const Context& context)
    : context_(context),
      lengths_(problem.lengths),
      whole_bins_(computes_whole_bins(problem)),
      width_(lengths_.longest()) {
  std::vector<int64_t> real_rows = place_items();
  if (whole_bins_) {
    describe_bins(*problem.op, std::move(real_rows));
  } else {
    describe_items();
  }
}

std::vector<int64_t> BlockMaskedLayout::place_items() {
  const BinPacking packing = packing_of(lengths_);
  const int64_t items = lengths_.size();
  bins_ = packing.bins;
  const auto index = [&](int64_t size) {
    return Tensor::empty({size}, DType::i64, context_.allocator, Purpose::index);
  };
  first_rows_ = index(items);
  order_ = index(items);
  slot_offsets_ = index(items + 1);
  auto* offsets = slot_offsets_.data_as<int64_t>();
  offsets[items] = checked_product(bins_, width_);

  // A counting sort by bin.
  std::vector<int64_t> next_slot(static_cast<size_t>(bins_));
  for (const int64_t bin : packing.bin_of) ++next_slot[static_cast<size_t>(bin)];
  std::exclusive_scan(next_slot.begin(), next_slot.end(), next_slot.begin(), int64_t{0});
  std::vector<int64_t> real_rows(next_slot.size());
  for (int64_t item = 0; item < items; ++item) {
    const int64_t bin = packing.bin_of[static_cast<size_t>(item)];
    int64_t& used = real_rows[static_cast<size_t>(bin)];
    const int64_t slot = next_slot[static_cast<size_t>(bin)]++;
    order_.data_as<int64_t>()[slot] = item;
    offsets[slot] = first_rows_.data_as<int64_t>()[item] = bin * width_ + used;
    used += lengths_[item];
  }
  slots_ = {.count = items, .offsets = offsets, .gpu_offsets = on_gpu(slot_offsets_)};
  return real_rows;
}

void BlockMaskedLayout::describe_bins(const Op& op, std::vector<int64_t> real_rows) {
  if (op.padded_with_mask) {
    mask_ = Tensor::empty({bins_, width_}, DType::u8, context_.allocator, Purpose::workspace);
    write_mask(mask_, {.name = "bins", .shape = {}, .lengths = Lengths(std::move(real_rows))}, {});
  }
  if (op.row_mixing == RowMixing::attention) block_mask_ = make_block_mask();
  shape_ = {.count = bins_,
            .uniform_rows = width_,
            .mask = mask_.data_as<const uint8_t>(),
            .blocks = block_mask_.data_as<const RowSpan>()};
}

void BlockMaskedLayout::describe_items() {
  item_offsets_ = offsets_of(lengths_, context_.allocator);
  shape_ = {.count = lengths_.size(),
            .first_rows = first_rows_.data_as<const int64_t>(),
            .offsets = item_offsets_.data_as<const int64_t>(),
            .gpu_offsets = on_gpu(item_offsets_),
            .gpu_first_rows = on_gpu(first_rows_)};
}

Tensor BlockMaskedLayout::make_block_mask() const {
  const Dims shape{bins_ * width_, int64_t{sizeof(RowSpan)}};
  Tensor mask = Tensor::empty(shape, DType::u8, context_.allocator, Purpose::workspace);
  if (mask.device() == Device::meta || mask.elements() == 0) return mask;
  const Tensor on_host = is_gpu(mask.device()) ? Tensor::empty(shape, DType::u8) : mask;
  for (int64_t slot = 0; slot < slots_.count; ++slot) {
    const int64_t length = lengths_[order_.data_as<const int64_t>()[slot]];
    const int64_t first = slots_.rows_before(slot);
    const RowSpan block{static_cast<int32_t>(first % width_),
                        static_cast<int32_t>(first % width_ + length)};
    RowSpan* padding = std::fill_n(on_host.data_as<RowSpan>() + first, length, block);
    std::fill_n(padding, slots_.rows(slot) - length, RowSpan{});
  }
  if (is_gpu(mask.device())) copy(on_host, mask);
  return mask;
}

const int64_t* BlockMaskedLayout::on_gpu(const Tensor& index) {
  if (gpu_of(context_.allocator) == nullptr) return nullptr;
  return gpu_indices_.emplace_back(contiguous_copy(index, context_.allocator, Purpose::workspace))
      .data_as<const int64_t>();
}

void BlockMaskedLayout::add_input(const Operand& operand, const Ragged& batch) {
  add_output(operand, false);
  Segments target = slots_;
  target.base = tensors_.back().data();
  target.row_bytes = operand.row_bytes();
  gather(operand, batch, target, {{.operands = {}, .items = order_.data_as<const int64_t>()}},
         context_);
}

void BlockMaskedLayout::add_output(const Operand& operand, bool /*like_first*/) {
  const Tensor& bins =
      tensors_.emplace_back(Tensor::empty(operand.shape.with_front(bins_ * width_), operand.dtype,
                                          context_.allocator, Purpose::padding));
  bins.storage().claim(operand.bytes());
  Segments& segments = segments_.emplace_back(shape_);
  segments.base = bins.data();
  segments.row_bytes = operand.row_bytes();
}

Ragged BlockMaskedLayout::view(size_t operand) const {
  std::vector<Tensor> items;
  items.reserve(lengths_.values().size());
  for (int64_t item = 0; item < lengths_.size(); ++item) {
    items.push_back(
        tensors_[operand].narrow(0, first_rows_.data_as<const int64_t>()[item], lengths_[item]));
  }
  return Ragged::list(std::move(items), context_.allocator);
}

std::optional<std::string> why_not_in_bins(const Problem& problem) {
  if (problem.has_images()) return "block-masked packs sequences, and not images";
  const auto has_other_lengths = [&](const Operand& operand) {
    return operand.is_ragged() && (operand.planar || operand.first_item != 0 ||
                                   operand.lengths.values() != problem.lengths.values());
  };
  if (any_operand(problem, has_other_lengths))
    return "block-masked needs an item to have the same length in every input and output";
  if (problem.op->row_mixing == RowMixing::attention && problem.lengths.longest() > INT32_MAX)
    return fmt::format("the mask of block-masked takes items of at most {} rows", INT32_MAX);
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

#include "impl/backends/padded_layout.h"

#include "impl/kernels/cpu/gather.h"

namespace jagbench {

PaddedLayout::PaddedLayout(const Context& context, const Grouping& grouping) : context_(context) {
  if (!grouping.order.empty()) order_ = Tensor::index(grouping.order, context.allocator);
  int64_t begin = 0;
  for (const int64_t end : grouping.ends) {
    groups_.push_back({begin, end - begin});
    begin = end;
  }
}

Launch PaddedLayout::launch_of(const Group& group) const {
  return {.operands = group.segments,
          .first_item = group.begin,
          .items = order_.defined() ? order_.data_as<const int64_t>() + group.begin : nullptr};
}

void PaddedLayout::add_input(const Operand& operand, const Ragged& batch) {
  add_output(operand);
  const AllocatorOptions& options = context_.allocator.options();
  if (options.dry_run) return;
  const Ragged list = batch.unbind();
  for (const Group& group : groups_) {
    Launch target = launch_of(group);
    target.operands = target.operands.last(1);
    // People pad with zeros. A check pads with NaN, which shows any leak.
    cpu::gather_items(list, target, options.poison ? kPoisonByte : 0, context_.threads);
  }
}

void PaddedLayout::add_output(const Operand& operand) {
  lengths_.push_back(operand.lengths);
  const auto twin = std::ranges::find(lengths_, operand.lengths.values(), &Lengths::values);
  for (Group& group : groups_) {
    add_block(group, operand, static_cast<size_t>(twin - lengths_.begin()));
  }
}

void PaddedLayout::add_block(Group& group, const Operand& operand, size_t same_lengths_as) const {
  const Launch members = launch_of(group);
  int64_t longest = 0;
  int64_t real_rows = 0;
  for (int64_t i = 0; i < group.count; ++i) {
    longest = std::max(longest, operand.lengths[members.item(i)]);
    real_rows += operand.lengths[members.item(i)];
  }
  const Tensor block =
      Tensor::empty(operand.shape.with_front(checked_product(group.count, longest)), operand.dtype,
                    context_.allocator, Purpose::padding);
  block.storage().claim(real_rows * operand.row_bytes());
  const Tensor mask = same_lengths_as < group.masks.size()
                          ? group.masks[same_lengths_as]
                          : make_mask(group, operand.lengths, longest);
  group.blocks.push_back(block);
  group.masks.push_back(mask);
  group.segments.push_back({.count = group.count,
                            .row_bytes = operand.row_bytes(),
                            .base = block.data(),
                            .uniform_rows = longest,
                            .mask = mask.data_as<const uint8_t>()});
}

Tensor PaddedLayout::make_mask(const Group& group, const Lengths& lengths, int64_t longest) const {
  Tensor mask =
      Tensor::empty({group.count, longest}, DType::u8, context_.allocator, Purpose::workspace);
  if (!mask.storage().backed()) return mask;
  const Launch members = launch_of(group);
  for (int64_t i = 0; i < group.count; ++i) {
    const int64_t length = lengths[members.item(i)];
    uint8_t* padding = std::fill_n(mask.data_as<uint8_t>() + i * longest, length, 1);
    std::fill_n(padding, longest - length, 0);
  }
  return mask;
}

int64_t PaddedLayout::launch_all(Kernel& kernel) {
  for (const Group& group : groups_) kernel.launch(launch_of(group));
  return std::ssize(groups_);
}

Ragged PaddedLayout::view(size_t operand) const {
  const Lengths& lengths = lengths_[operand];
  std::vector<Tensor> items(lengths.values().size());
  for (const Group& group : groups_) {
    const Launch members = launch_of(group);
    for (int64_t i = 0; i < group.count; ++i) {
      const int64_t item = members.item(i);
      items[static_cast<size_t>(item)] =
          group.blocks[operand].narrow(0, group.segments[operand].rows_before(i), lengths[item]);
    }
  }
  return Ragged::list(std::move(items), context_.allocator);
}

}  // namespace jagbench

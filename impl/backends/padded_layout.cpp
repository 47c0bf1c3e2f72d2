#include "impl/backends/padded_layout.h"

#include "impl/kernels/cpu/gather.h"

namespace jagbench {

PaddedLayout::PaddedLayout(const Context& context, Grouping grouping) : context_(context) {
  int64_t begin = 0;
  for (const int64_t end : grouping.ends) {
    groups_.push_back({begin, end - begin});
    // In the batch's order, an operand that has only some of the items has a run of each group.
    if (!grouping.order.empty())
      std::sort(grouping.order.begin() + begin, grouping.order.begin() + end);
    begin = end;
  }
  if (!grouping.order.empty()) order_ = Tensor::index(grouping.order, context.allocator);
}

Launch PaddedLayout::launch_of(const Group& group) const {
  return {.operands = group.segments,
          .first_item = group.begin,
          .items = order_.defined() ? order_.data_as<const int64_t>() + group.begin : nullptr};
}

Launch PaddedLayout::members_of(const Group& group, const Segments& segments) const {
  return launch_of({group.begin + segments.shift, segments.count});
}

void PaddedLayout::add_input(const Operand& operand, const Ragged& batch) {
  add_output(operand, false);
  if (context_.allocator.options().dry_run) return;
  const Ragged list = batch.unbind();
  for (const Group& group : groups_) {
    const Segments& target = group.segments.back();
    cpu::gather_items(list, target, {members_of(group, target), operand.first_item},
                      context_.padding_byte, context_.threads);
  }
}

void PaddedLayout::add_output(const Operand& operand, bool /*like_first*/) {
  operands_.push_back(operand);
  const auto twin = std::ranges::find_if(operands_, [&](const Operand& earlier) {
    return earlier.first_item == operand.first_item &&
           earlier.lengths.values() == operand.lengths.values();
  });
  for (Group& group : groups_)
    add_block(group, operand, static_cast<size_t>(twin - operands_.begin()));
}

void PaddedLayout::add_block(Group& group, const Operand& operand, size_t same_items_as) const {
  const Launch all = launch_of(group);
  Segments segments{.row_bytes = operand.row_bytes()};
  int64_t real_rows = 0;
  for (int64_t i = 0; i < group.count; ++i) {
    const int64_t item = all.item(i);
    segments.shift += item < operand.first_item ? 1 : 0;
    segments.count += operand.has_item(item) ? 1 : 0;
    segments.uniform_rows = std::max(segments.uniform_rows, operand.rows_of(item));
    real_rows += operand.rows_of(item);
  }
  const Tensor block = Tensor::empty(
      operand.shape.with_front(checked_product(segments.count, segments.uniform_rows)),
      operand.dtype, context_.allocator, Purpose::padding);
  block.storage().claim(real_rows * operand.row_bytes());
  const Tensor mask = same_items_as < group.masks.size()
                          ? group.masks[same_items_as]
                          : make_mask(members_of(group, segments), segments, operand);
  segments.base = block.data();
  segments.mask = mask.data_as<const uint8_t>();
  group.blocks.push_back(block);
  group.masks.push_back(mask);
  group.segments.push_back(segments);
}

Tensor PaddedLayout::make_mask(const Launch& members, const Segments& segments,
                               const Operand& operand) const {
  const int64_t longest = segments.uniform_rows;
  Tensor mask =
      Tensor::empty({segments.count, longest}, DType::u8, context_.allocator, Purpose::workspace);
  if (mask.device() == Device::meta) return mask;
  for (int64_t i = 0; i < segments.count; ++i) {
    const int64_t length = operand.rows_of(members.item(i));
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
  const Operand& described = operands_[operand];
  std::vector<Tensor> items(described.lengths.values().size());
  for (const Group& group : groups_) {
    const Segments& segments = group.segments[operand];
    const Launch members = members_of(group, segments);
    for (int64_t i = 0; i < segments.count; ++i) {
      const int64_t item = members.item(i);
      items[static_cast<size_t>(item - described.first_item)] =
          group.blocks[operand].narrow(0, segments.rows_before(i), described.rows_of(item));
    }
  }
  return Ragged::list(std::move(items), context_.allocator);
}

}  // namespace jagbench

#include "impl/backends/padded_layout.h"

#include "impl/backends/item_copies.h"

namespace jagbench {

namespace {

/// The real part of `rows`, which is one segment.
Tensor unpadded(const Tensor& rows, int64_t pitch, const Operand& operand, int64_t item) {
  if (!operand.planar) return rows.narrow(0, 0, operand.rows_of(item));
  const Dims shape = operand.item_shape(item);
  return rows.narrow(0, 0, shape[0] * pitch)
      .reshape(operand.shape.with_front(pitch).with_front(shape[0]))
      .narrow(1, 0, shape[1]);
}

}  // namespace

PaddedLayout::PaddedLayout(const Problem& problem, const Context& context, Grouping grouping)
    : context_(context), masked_(problem.op->padded_with_mask) {
  int64_t begin = 0;
  for (const int64_t end : grouping.ends) {
    groups_.push_back({begin, end - begin});
    // In the batch's order, an operand that has only some of the items has a run of each group.
    if (!grouping.order.empty())
      std::sort(grouping.order.begin() + begin, grouping.order.begin() + end);
    begin = end;
  }
  if (!grouping.order.empty()) order_ = Tensor::index(grouping.order, context.allocator);
  if (order_.defined() && is_gpu(problem.device))
    gpu_order_ = contiguous_copy(order_, context.allocator, Purpose::workspace);
}

Launch PaddedLayout::launch_of(const Group& group) const {
  const auto part_of = [&](const Tensor& order) {
    return order.defined() ? order.data_as<const int64_t>() + group.begin : nullptr;
  };
  return {group.segments, group.begin, part_of(order_), part_of(gpu_order_)};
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
    gather(operand, list, target, {members_of(group, target), operand.first_item}, context_);
  }
}

void PaddedLayout::add_output(const Operand& operand, bool /*like_first*/) {
  operands_.push_back(operand);
  const auto twin = std::ranges::find_if(operands_, [&](const Operand& earlier) {
    return earlier.first_item == operand.first_item && earlier.planar == operand.planar &&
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
    const int64_t height = operand.planar ? operand.item_shape(item)[0] : operand.rows_of(item);
    segments.uniform_rows = std::max(segments.uniform_rows, height);
    if (operand.planar) segments.pitch = std::max(segments.pitch, operand.item_shape(item)[1]);
    real_rows += operand.rows_of(item);
  }
  if (operand.planar)
    segments.uniform_rows = checked_product(segments.uniform_rows, segments.pitch);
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
  if (!masked_ || operand.planar) return {};
  Tensor mask = Tensor::empty({segments.count, segments.uniform_rows}, DType::u8,
                              context_.allocator, Purpose::workspace);
  write_mask(mask, operand, members);
  return mask;
}

LaunchLimits PaddedLayout::largest_launch() const {
  LaunchLimits largest{0, 0};
  for (const Group& group : groups_) {
    largest.segments = std::max(largest.segments, group.segments[0].count);
    largest.rows = std::max(largest.rows, group.segments[0].total_rows());
  }
  return largest;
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
          unpadded(group.blocks[operand].narrow(0, segments.rows_before(i), segments.uniform_rows),
                   segments.pitch, described, item);
    }
  }
  return Ragged::list(std::move(items), context_.allocator);
}

}  // namespace jagbench

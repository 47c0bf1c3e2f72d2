#include <vector>

#include "impl/backends/buckets.h"
#include "impl/backends/item_copies.h"
#include "impl/backends/strategy.h"

namespace jagbench::strategies {
namespace {

/// The layout of `padded` and `bucketed`: for each group, a dense tensor padded to its longest item
/// and a mask; one launch a group. Kernels are told of no length, only of the mask or of a padding
/// index. A planar operand is padded in both its dims, and has no mask.
class PaddedLayout final : public Strategy {
 public:
  PaddedLayout(const Problem& problem, const Context& context, Grouping grouping);

  void add_input(const Operand& operand, const Ragged& batch) override;
  void add_output(const Operand& operand, bool like_first) override;
  bool masked() const override { return masked_; }
  bool keeps_planes() const override { return true; }
  LaunchLimits largest_launch() const override;
  int64_t launch_all(Kernel& kernel) override;
  Ragged view(size_t operand) const override;

 private:
  struct Group {
    int64_t begin;
    int64_t count;
    std::vector<Tensor> blocks{};  ///< For each operand, (count * longest, ...).
    std::vector<Tensor> masks{};
    std::vector<Segments> segments{};
  };

  Launch launch_of(const Group& group) const;
  /// The items of the segments that a group has for an operand, in the problem's numbering.
  Launch members_of(const Group& group, const Segments& segments) const;
  void add_block(Group& group, const Operand& operand, size_t same_items_as) const;
  Tensor make_mask(const Launch& members, const Segments& segments, const Operand& operand) const;

  const Problem& problem_;
  const Context& context_;
  bool masked_;
  Tensor order_;
  Tensor gpu_order_;
  std::vector<Group> groups_;
  std::vector<Operand> operands_;
};

/// The real part of `rows`, which is one segment.
Tensor unpadded(const Tensor& rows, int64_t pitch, const Operand& operand, int64_t item) {
  if (!operand.planar) return rows.narrow(0, 0, operand.rows_of(item));
  const Dims shape = operand.item_shape(item);
  return rows.narrow(0, 0, shape[0] * pitch)
      .reshape(operand.shape.with_front(pitch).with_front(shape[0]))
      .narrow(1, 0, shape[1]);
}

PaddedLayout::PaddedLayout(const Problem& problem, const Context& context, Grouping grouping)
    : problem_(problem), context_(context), masked_(problem.op->padded_with_mask) {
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
    const Launch members = launch_of(group);
    int64_t widest = 0;
    for (int64_t i = 0; i < group.count; ++i)
      widest = std::max(widest, problem_.extent(members.item(i)).width);
    largest.padded_widths = std::max(largest.padded_widths, checked_product(group.count, widest));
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

Grouping buckets_for(const Problem& problem, int64_t most) {
  const auto cost = [&](Extent extent) {
    const auto rows = static_cast<double>(extent.rows);
    // Such padding is only stored.
    if (problem.has_images() && !problem.computes_padding)
      return rows * static_cast<double>(extent.width);
    // An op that only moves data costs its rows.
    const double flops = problem.op->item_flops(problem, extent);
    return flops > 0 ? flops : rows;
  };
  if (!problem.extents.empty()) return buckets_in_two_dims(problem.extents, most, cost);
  return best_buckets(problem.lengths, most, [&](int64_t rows) { return cost({rows, rows}); });
}

}  // namespace

Backend padded() {
  return strategy_backend(
      "padded", "one dense tensor padded to the longest item, and a mask", BatchLayout::padded,
      [](const Problem& problem, const Context& context) {
        return std::make_unique<PaddedLayout>(problem, context, Grouping{{}, {problem.batch()}});
      });
}

Backend bucketed() {
  return strategy_backend("bucketed", "items sorted by length and padded bucket by bucket",
                          BatchLayout::bucketed,
                          [](const Problem& problem, const Context& context) {
                            return std::make_unique<PaddedLayout>(
                                problem, context, buckets_for(problem, context.buckets));
                          });
}

}  // namespace jagbench::strategies

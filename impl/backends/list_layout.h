#pragma once

#include <utility>
#include <vector>

#include "impl/backends/item_copies.h"
#include "impl/backends/strategy.h"

namespace jagbench {

/// The layout of `loop` and `foreach`: lists of separate tensors, the inputs taken as they are.
class ListLayout : public Strategy {
 public:
  ListLayout(const Problem& problem, const Context& context)
      : batch_(problem.batch()), allocator_(context.allocator) {}

  void add_input(const Operand& operand, const Ragged& batch) override {
    Ragged list = batch.unbind(allocator_);
    bool strided = !std::ranges::all_of(list.members(), &Tensor::is_contiguous);
    // A GPU's kernels take only contiguous rows.
    if (gpu_of(allocator_) != nullptr && std::exchange(strided, false)) {
      list = with_items(list, allocator_, [&](const Tensor& item, int64_t /*index*/) {
        return contiguous(item, allocator_);
      });
    }
    lists_.push_back({std::move(list), operand.first_item, strided});
    segments_.push_back({.row_bytes = operand.row_bytes()});
  }

  void add_output(const Operand& operand, bool like_first) override {
    std::vector<Tensor> items;
    items.reserve(operand.lengths.values().size());
    for (const int64_t length : operand.lengths.values()) {
      const Dims shape = operand.shape.with_front(length);
      items.push_back(like_first ? Tensor::empty_ordered(shape, operand.dtype,
                                                         lists_[0].batch.members()[items.size()],
                                                         allocator_)
                                 : Tensor::empty(shape, operand.dtype, allocator_));
    }
    add_input(operand, Ragged::list(std::move(items), allocator_));
  }

  bool strided() const override { return std::ranges::any_of(lists_, &List::strided); }
  Ragged view(size_t operand) const override { return lists_[operand].batch; }

 protected:
  /// Gives an operand's segments the count, shift and views of the problem's items [first, first +
  /// count), and returns the tensors that it has among those.
  std::span<const Tensor> select(size_t operand, int64_t first, int64_t count) {
    const List& list = lists_[operand];
    const std::span<const Tensor> all = list.batch.members();
    const int64_t begin = std::clamp<int64_t>(first - list.first_item, 0, std::ssize(all));
    const int64_t end = std::clamp<int64_t>(first + count - list.first_item, 0, std::ssize(all));
    Segments& segments = segments_[operand];
    segments.count = end - begin;
    segments.shift = list.first_item + begin - first;
    segments.views = list.strided ? all.data() + begin : nullptr;
    return {all.begin() + begin, all.begin() + end};
  }

  /// For launches of up to `items` consecutive items, the first at a multiple of that.
  LaunchLimits largest_of(int64_t items) const {
    LaunchLimits largest{std::min(items, batch_), 0};
    int64_t rows = 0;
    for (int64_t item = 0; const Tensor& tensor : lists_[0].batch.members()) {
      rows = (item++ % items == 0 ? 0 : rows) + tensor.shape()[0];
      largest.rows = std::max(largest.rows, rows);
    }
    return largest;
  }

  int64_t batch_;
  Allocator allocator_;
  /// One for each operand, for the launch in hand.
  std::vector<Segments> segments_;

 private:
  struct List {
    Ragged batch;
    int64_t first_item;
    bool strided;
  };

  std::vector<List> lists_;
};

}  // namespace jagbench

#pragma once

#include <vector>

#include "impl/backends/strategy.h"

namespace jagbench {

/// The layout of `loop` and `foreach`: lists of separate tensors, the inputs taken as they are.
class ListLayout : public Strategy {
 public:
  ListLayout(const Problem& problem, const Context& context)
      : batch_(problem.batch()), allocator_(context.allocator) {}

  void add_input(const Operand& operand, const Ragged& batch) override {
    lists_.push_back(batch.unbind(allocator_));
    segments_.push_back({.row_bytes = operand.row_bytes()});
  }
  void add_output(const Operand& operand) override {
    add_input(operand, allocate_as_list(operand, allocator_).ragged());
  }
  Ragged view(size_t operand) const override { return lists_[operand]; }

 protected:
  int64_t batch_;
  Allocator allocator_;
  std::vector<Ragged> lists_;
  /// One for each list, for the launch in hand.
  std::vector<Segments> segments_;
};

}  // namespace jagbench

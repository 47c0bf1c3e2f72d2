#pragma once

#include <vector>

#include "impl/backends/strategy.h"

namespace jagbench {

/// Items in groups. Group g is `order[ends[g - 1]]` up to `order[ends[g]]`.
struct Grouping {
  std::vector<int64_t> order;  ///< Empty for the batch's own order.
  std::vector<int64_t> ends;
};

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

  const Context& context_;
  bool masked_;
  Tensor order_;
  Tensor gpu_order_;
  std::vector<Group> groups_;
  std::vector<Operand> operands_;
};

}  // namespace jagbench

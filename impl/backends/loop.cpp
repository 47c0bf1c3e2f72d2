#include "impl/backends/list_layout.h"

namespace jagbench::strategies {
namespace {

class Loop final : public ListLayout {
 public:
  using ListLayout::ListLayout;

  LaunchLimits largest_launch() const override { return largest_of(1); }

  int64_t launch_all(Kernel& kernel) override {
    for (int64_t item = 0; item < batch_; ++item) {
      for (size_t operand = 0; operand < segments_.size(); ++operand) {
        for (const Tensor& tensor : select(operand, item, 1)) {
          segments_[operand].base = tensor.data();
          segments_[operand].uniform_rows = tensor.shape()[0];
        }
      }
      kernel.launch({.operands = segments_, .first_item = item});
    }
    return batch_;
  }
};

}  // namespace

Backend loop() {
  return strategy_backend("loop", "a list of tensors, one launch an item", BatchLayout::per_item,
                          std::make_unique<Loop, const Problem&, const Context&>);
}

}  // namespace jagbench::strategies

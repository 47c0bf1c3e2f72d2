#include "impl/backends/list_layout.h"
#include "impl/backends/strategies.h"

namespace jagbench::strategies {
namespace {

/// Enough to keep every thread busy on tiny items, and few enough for the table to stay in L1.
constexpr int64_t kItemsPerTable = 1024;

class Foreach final : public ListLayout {
 public:
  using ListLayout::ListLayout;

  LaunchLimits largest_launch() const override { return largest_of(kItemsPerTable); }

  void plan() override {
    const int64_t entries = std::min(batch_, kItemsPerTable);
    for (size_t operand = 0; operand < segments_.size(); ++operand) {
      tables_.push_back({allocator_.allocate(entries * int64_t{sizeof(void*)}, Purpose::workspace),
                         Tensor::empty({entries + 1}, DType::i64, allocator_, Purpose::workspace)});
    }
  }

  /// Builds the tables in every call, as a multi-tensor call must: it is handed a list each time.
  int64_t launch_all(Kernel& kernel) override {
    int64_t launches = 0;
    for (int64_t first = 0; first < batch_; first += kItemsPerTable, ++launches) {
      const int64_t count = std::min(kItemsPerTable, batch_ - first);
      for (size_t operand = 0; operand < segments_.size(); ++operand)
        fill_table(operand, first, count);
      kernel.launch({.operands = segments_, .first_item = first});
    }
    return launches;
  }

 private:
  struct Table {
    std::shared_ptr<Storage> starts;
    Tensor offsets;
  };

  void fill_table(size_t operand, int64_t first, int64_t count) {
    const std::span<const Tensor> tensors = select(operand, first, count);
    auto* starts = reinterpret_cast<std::byte**>(tables_[operand].starts->data());
    auto* offsets = tables_[operand].offsets.data_as<int64_t>();
    int64_t rows = offsets[0] = 0;
    for (size_t i = 0; i < tensors.size(); ++i) {
      starts[i] = tensors[i].data();
      offsets[i + 1] = rows += tensors[i].shape()[0];
    }
    segments_[operand].starts = starts;
    segments_[operand].offsets = offsets;
  }

  std::vector<Table> tables_;
};

}  // namespace

Backend foreach () {
  return strategy_backend("foreach", "a list of tensors, one launch over a table of pointers",
                          std::make_unique<Foreach, const Problem&, const Context&>);
}

}  // namespace jagbench::strategies

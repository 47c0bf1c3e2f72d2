#include "impl/backends/list_layout.h"

namespace jagbench::strategies {
namespace {

/// Enough to keep every thread busy on tiny items, and few enough for the table to stay in L1.
constexpr int64_t kItemsPerTable = 1024;

/// On a GPU a table must fit in a kernel's arguments. An item takes a pointer for each operand,
/// and an offset for each different set of lengths.
int64_t items_per_argument_table(const Problem& problem) {
  std::vector<const Operand*> seen;
  int64_t words = 0;
  for (const auto* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands) {
      if (!operand.is_ragged() || (operands == &problem.outputs && problem.has_input(operand.name)))
        continue;
      const bool shares_offsets = std::ranges::any_of(seen, [&](const Operand* other) {
        return other->first_item == operand.first_item &&
               other->lengths.values() == operand.lengths.values();
      });
      words += shares_offsets ? 1 : 2;
      seen.push_back(&operand);
    }
  }
  return kArgumentTableWords / words - 1;
}

class Foreach final : public ListLayout {
 public:
  Foreach(const Problem& problem, const Context& context)
      : ListLayout(problem, context),
        table_items_(is_gpu(problem.device) ? items_per_argument_table(problem) : kItemsPerTable) {}

  bool has_gaps() const override { return true; }
  LaunchLimits largest_launch() const override { return largest_of(table_items_); }

  void plan() override {
    const int64_t entries = std::min(batch_, table_items_);
    for (size_t operand = 0; operand < segments_.size(); ++operand) {
      tables_.push_back({allocator_.allocate(entries * int64_t{sizeof(void*)}, Purpose::index),
                         Tensor::empty({entries + 1}, DType::i64, allocator_, Purpose::index)});
    }
  }

  /// Builds the tables in every call, as a multi-tensor call must: it is handed a list each time.
  int64_t launch_all(Kernel& kernel) override {
    int64_t launches = 0;
    for (int64_t first = 0; first < batch_; first += table_items_, ++launches) {
      const int64_t count = std::min(table_items_, batch_ - first);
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

  int64_t table_items_;
  std::vector<Table> tables_;
};

}  // namespace

Backend foreach () {
  return strategy_backend("foreach", "a list of tensors, one launch over a table of pointers",
                          BatchLayout::list,
                          std::make_unique<Foreach, const Problem&, const Context&>);
}

}  // namespace jagbench::strategies

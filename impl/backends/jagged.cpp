#include <numeric>

#include "impl/backends/strategies.h"
#include "impl/backends/strategy.h"
#include "impl/kernels/cpu/gather.h"

namespace jagbench::strategies {
namespace {

class Jagged final : public Strategy {
 public:
  Jagged(const Problem& /*problem*/, const Context& context) : context_(context) {}

  void add_input(const Operand& operand, const Ragged& batch) override {
    if (batch.is_packed()) return add(operand, batch);
    add_output(operand);
    if (context_.allocator.options().dry_run) return;
    cpu::gather_items(batch, {.operands = {&segments_.back(), 1}}, 0, context_.threads);
  }

  void add_output(const Operand& operand) override {
    const Dims shape = operand.shape.with_front(operand.lengths.total());
    add(operand, Ragged::packed(Tensor::empty(shape, operand.dtype, context_.allocator),
                                offsets_for(operand.lengths)));
  }

  int64_t launch_all(Kernel& kernel) override {
    kernel.launch({.operands = segments_});
    return 1;
  }

  Ragged view(size_t operand) const override { return batches_[operand]; }

 private:
  void add(const Operand& operand, const Ragged& batch) {
    const auto* offsets = batch.offsets().data_as<const int64_t>();
    batches_.push_back(batch);
    segments_.push_back({.count = batch.size(),
                         .row_bytes = operand.row_bytes(),
                         .base = batch.values().data() + offsets[0] * operand.row_bytes(),
                         .offsets = offsets});
  }

  /// Operands of equal lengths share one array.
  Tensor offsets_for(const Lengths& lengths) {
    for (const auto& [known, offsets] : offsets_) {
      if (known.values() == lengths.values()) return offsets;
    }
    Tensor offsets =
        Tensor::empty({lengths.size() + 1}, DType::i64, context_.allocator, Purpose::index);
    auto* totals = offsets.data_as<int64_t>();
    totals[0] = 0;
    std::partial_sum(lengths.values().begin(), lengths.values().end(), totals + 1);
    offsets_.emplace_back(lengths, offsets);
    return offsets;
  }

  const Context& context_;
  std::vector<std::pair<Lengths, Tensor>> offsets_;
  std::vector<Ragged> batches_;
  std::vector<Segments> segments_;
};

}  // namespace

Backend jagged() {
  return strategy_backend("jagged", "packed values and offsets, one fused launch",
                          std::make_unique<Jagged, const Problem&, const Context&>);
}

}  // namespace jagbench::strategies

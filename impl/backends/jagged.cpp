#include <deque>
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
    add_output(operand, false);
    if (context_.allocator.options().dry_run) return;
    cpu::gather_items(batch, segments_.back(), {}, 0, context_.threads);
  }

  void add_output(const Operand& operand, bool like_first) override {
    const Dims shape = operand.shape.with_front(operand.lengths.total());
    const Tensor values =
        like_first && batches_[0].values().rank() == shape.rank()
            ? Tensor::empty_ordered(shape, operand.dtype, batches_[0].values(), context_.allocator)
            : Tensor::empty(shape, operand.dtype, context_.allocator);
    add(operand, Ragged::packed(values, offsets_for(operand.lengths)));
  }

  bool strided() const override { return !strided_values_.empty(); }
  LaunchLimits largest_launch() const override {
    return {segments_[0].count, segments_[0].total_rows()};
  }

  int64_t launch_all(Kernel& kernel) override {
    kernel.launch({.operands = segments_});
    return 1;
  }

  Ragged view(size_t operand) const override { return batches_[operand]; }

 private:
  /// Runs on `batch` as it is, holes and strides included.
  void add(const Operand& operand, const Ragged& batch) {
    batches_.push_back(batch);
    const auto* offsets = batch.offsets().data_as<const int64_t>();
    Segments& segments = segments_.emplace_back(Segments{.count = batch.size(),
                                                         .row_bytes = operand.row_bytes(),
                                                         .shift = operand.first_item,
                                                         .offsets = offsets});
    Tensor values = batch.values();
    if (batch.lengths().defined()) {
      segments.first_rows = offsets;
      segments.offsets = offsets_for(operand.lengths).data_as<const int64_t>();
    } else {
      values = values.narrow(0, offsets[0], operand.lengths.total());
    }
    segments.base = values.data();
    if (!values.is_contiguous()) segments.views = &strided_values_.emplace_back(values);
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
  /// Segments point into this, so it must not move what it holds.
  std::deque<Tensor> strided_values_;
  std::vector<Segments> segments_;
};

}  // namespace

Backend jagged() {
  return strategy_backend("jagged", "packed values and offsets, one fused launch",
                          std::make_unique<Jagged, const Problem&, const Context&>);
}

}  // namespace jagbench::strategies

#include <deque>

#include "impl/backends/item_copies.h"
#include "impl/backends/strategy.h"

namespace jagbench::strategies {
namespace {

class Jagged final : public Strategy {
 public:
  Jagged(const Problem& /*problem*/, const Context& context)
      : context_(context), on_gpu_(gpu_of(context.allocator) != nullptr) {}

  void add_input(const Operand& operand, const Ragged& batch) override {
    if (batch.is_packed() && (!on_gpu_ || batch.values().is_contiguous()))
      return add(operand, batch);
    add_output(operand, false);
    gather(operand, batch, segments_.back(), {}, context_);
  }

  void add_output(const Operand& operand, bool like_first) override {
    const Dims shape = operand.shape.with_front(operand.lengths.total());
    const Tensor values =
        like_first && batches_[0].values().rank() == shape.rank()
            ? Tensor::empty_ordered(shape, operand.dtype, batches_[0].values(), context_.allocator)
            : Tensor::empty(shape, operand.dtype, context_.allocator);
    add(operand, Ragged::packed(values, offsets_for(operand.lengths).on_host));
  }

  bool strided() const override { return !strided_values_.empty(); }
  bool has_gaps() const override { return std::ranges::any_of(segments_, &Segments::has_gaps); }
  LaunchLimits largest_launch() const override {
    return {segments_[0].count, segments_[0].total_rows()};
  }

  int64_t launch_all(Kernel& kernel) override {
    kernel.launch({.operands = segments_});
    return 1;
  }

  Ragged view(size_t operand) const override { return batches_[operand]; }

 private:
  struct Offsets {
    Lengths lengths;
    Tensor on_host;
    Tensor on_gpu{};
  };

  /// Runs on `batch` as it is, holes and strides included.
  void add(const Operand& operand, const Ragged& batch) {
    batches_.push_back(batch);
    const auto* offsets = batch.offsets().data_as<const int64_t>();
    Segments& segments = segments_.emplace_back(Segments{.count = batch.size(),
                                                         .row_bytes = operand.row_bytes(),
                                                         .shift = operand.first_item,
                                                         .offsets = offsets});
    Tensor values = batch.values();
    const bool holes = batch.lengths().defined();
    const Offsets totals =
        holes || on_gpu_ ? offsets_for(operand.lengths) : Offsets{operand.lengths, {}};
    if (holes) {
      segments.first_rows = offsets;
      segments.offsets = totals.on_host.data_as<const int64_t>();
    } else {
      values = values.narrow(0, offsets[0], operand.lengths.total());
    }
    segments.base = values.data();
    if (!values.is_contiguous()) segments.views = &strided_values_.emplace_back(values);
    if (!on_gpu_) return;
    segments.gpu_offsets = totals.on_gpu.data_as<const int64_t>();
    if (!holes) return;
    segments.gpu_first_rows =
        first_rows_
            .emplace_back(contiguous_copy(batch.offsets(), context_.allocator, Purpose::workspace))
            .data_as<const int64_t>();
  }

  /// Operands of equal lengths share one array.
  Offsets offsets_for(const Lengths& lengths) {
    for (const Offsets& known : offsets_) {
      if (known.lengths.values() == lengths.values()) return known;
    }
    const Tensor offsets = offsets_of(lengths, context_.allocator);
    return offsets_.emplace_back(Offsets{
        lengths, offsets,
        on_gpu_ ? contiguous_copy(offsets, context_.allocator, Purpose::workspace) : Tensor()});
  }

  const Context& context_;
  bool on_gpu_;
  std::vector<Offsets> offsets_;
  std::vector<Tensor> first_rows_;
  std::vector<Ragged> batches_;
  /// Segments point into this, so it must not move what it holds.
  std::deque<Tensor> strided_values_;
  std::vector<Segments> segments_;
};

}  // namespace

Backend jagged() {
  return strategy_backend("jagged", "packed values and offsets, one fused launch",
                          BatchLayout::packed,
                          std::make_unique<Jagged, const Problem&, const Context&>);
}

/// `jagged`'s layout under CUB's segmented reduce, as an outside baseline.
Backend cub() {
  Backend backend = strategy_backend(
      "cub", "packed values and offsets, CUB's segmented reduce", BatchLayout::packed,
      std::make_unique<Jagged, const Problem&, const Context&>, KernelSet::cub);
  backend.why_unsupported = [usual = backend.why_unsupported](const Problem& problem) {
    using Reason = std::optional<std::string>;
    if (!is_gpu(problem.device)) return Reason("cub needs --device cuda");
    if ((problem.op->name != "sum" && problem.op->name != "max") || problem.pass != Pass::forward)
      return Reason("cub has only the forward passes of sum and max");
    return usual(problem);
  };
  backend.only_if_named = true;
  return backend;
}

}  // namespace jagbench::strategies

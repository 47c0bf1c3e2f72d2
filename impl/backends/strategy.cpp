#include "impl/backends/strategy.h"

#include "impl/backends/item_copies.h"
#include "impl/core/named.h"
#include "impl/kernels/cpu/stores.h"
#include "impl/kernels/gpu_limits.h"

namespace jagbench {
namespace {

class Idle final : public Kernel {
 public:
  void launch(const Launch& /*launch*/) override {}
};

class StrategyExecution final : public Execution {
 public:
  StrategyExecution(Problem problem, Context context, const StrategyFactory& make_strategy,
                    KernelSet set)
      : problem_(std::move(problem)),
        context_(std::move(context)),
        gpu_(gpu_of(context_.allocator)),
        set_(set),
        strategy_(make_strategy(problem_, context_)) {}

  void load(const Values& inputs) override {
    for (const Operand& operand : problem_.inputs) {
      const Value& value = get_named(inputs, operand.name, "input");
      if (operand.is_ragged()) {
        strategy_->add_input(operand, flattened(value.ragged(), operand));
        ragged_names_.push_back(operand.name);
      } else {
        dense_.push_back({operand.name, contiguous(value.dense(), context_.allocator)});
      }
    }
  }

  void plan() override {
    for (const Operand& operand : problem_.outputs) {
      if (problem_.updates_in_place(operand.name)) continue;
      if (operand.is_ragged()) {
        strategy_->add_output(operand, problem_.op->elementwise);
        ragged_names_.push_back(operand.name);
      } else {
        dense_.push_back(allocate_as_list(operand, context_.allocator));
      }
    }
    strategy_->plan();
    const KernelSetup setup{problem_,
                            dense_,
                            context_.allocator,
                            context_.threads,
                            strategy_->strided(),
                            strategy_->largest_launch(),
                            strategy_->masked(),
                            strategy_->has_gaps(),
                            context_.split_finely,
                            context_.constants};
    // Empty tensors can have huge dims, which a kernel would size its workspace by.
    const bool idle = std::ranges::all_of(
        problem_.outputs, [](const Operand& output) { return output.elements() == 0; });
    const auto make = [&](bool backward) -> std::unique_ptr<Kernel> {
      if (idle) return std::make_unique<Idle>();
      if (gpu_ != nullptr) return gpu_->make_kernel(setup, set_, backward);
      return backward ? problem_.op->cpu_backward(setup) : problem_.op->cpu_kernel(setup);
    };
    if (problem_.pass != Pass::backward) kernels_.push_back(make(false));
    if (problem_.pass != Pass::forward) kernels_.push_back(make(true));
  }

  void run() override {
    launches_ = 0;
    const int64_t before = gpu_ != nullptr ? gpu_->launches() : 0;
    for (const auto& kernel : kernels_) {
      kernel->begin();
      do {
        launches_ += strategy_->launch_all(*kernel);
      } while (kernel->wants_another_round());
      kernel->finish();
    }
    cpu::publish_streamed_stores();
    // There, one launch of the strategy's may take several, or none.
    if (gpu_ != nullptr) launches_ = gpu_->launches() - before;
  }

  Values inputs() const override { return views(problem_.inputs); }
  Values outputs() const override { return views(problem_.outputs); }
  std::optional<int64_t> launches() const override { return launches_; }

 private:
  bool is_flattened(const Operand& operand) const {
    return operand.grids && !(operand.planar && strategy_->keeps_planes());
  }

  Ragged flattened(const Ragged& batch, const Operand& operand) const {
    if (!is_flattened(operand)) return batch;
    return with_items(batch, context_.allocator, [&](const Tensor& item, int64_t /*index*/) {
      return as_rows(item, operand, context_.allocator);
    });
  }

  Ragged unflattened(const Ragged& batch, const Operand& operand) const {
    if (!is_flattened(operand)) return batch;
    return with_items(batch, context_.allocator, [&](const Tensor& rows, int64_t index) {
      return rows.reshape(operand.item_shape(index));
    });
  }

  Values views(const std::vector<Operand>& operands) const {
    Values values;
    for (const Operand& operand : operands) {
      const auto position = std::ranges::find(ragged_names_, operand.name) - ragged_names_.begin();
      values.push_back(operand.is_ragged()
                           ? Value{operand.name, unflattened(strategy_->view(position), operand)}
                           : get_named(dense_, operand.name, "operand"));
    }
    return values;
  }

  Problem problem_;
  Context context_;
  Gpu* gpu_;
  KernelSet set_;
  std::unique_ptr<Strategy> strategy_;
  Values dense_;
  /// In the order of the strategy's operands.
  std::vector<std::string> ragged_names_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
  int64_t launches_ = 0;
};

/// The rows that a layout's largest launch has at the least, padding included.
int64_t known_launch_rows(const Lengths& lengths, BatchLayout layout) {
  // Capped so that the product cannot overflow. An item that long is past the limit by itself.
  const int64_t longest = std::min<int64_t>(lengths.longest(), kLongestMatrixSide);
  if (layout == BatchLayout::padded) return std::max(lengths.total(), lengths.size() * longest);
  const bool one_launch = layout == BatchLayout::packed || layout == BatchLayout::block_masked;
  return one_launch ? lengths.total() : lengths.longest();
}

std::optional<std::string> why_not_on_gpu(const Problem& problem, BatchLayout layout) {
  const Op& op = *problem.op;
  if (op.on_gpu == OnGpu::none) return op.name + " has no CUDA kernel";
  if (op.on_gpu == OnGpu::forward && problem.pass != Pass::forward)
    return fmt::format("the backward pass of {} has no CUDA kernel", op.name);
  if (problem.dtype() == DType::f64) return "there are no CUDA kernels for f64";
  return why_too_large_for_gpu(problem, known_launch_rows(problem.lengths, layout));
}

std::optional<std::string> why_unsupported(const Problem& problem, BatchLayout layout) {
  if (!problem.op->cpu_kernel)
    return problem.op->name + " is a plug-in's op, with no built-in kernel";
  if (auto reason = is_gpu(problem.device) ? why_not_on_gpu(problem, layout) : std::nullopt)
    return reason;
  return problem.op->why_unsupported ? problem.op->why_unsupported(problem) : std::nullopt;
}

}  // namespace

Backend strategy_backend(std::string name, std::string summary, BatchLayout layout,
                         StrategyFactory make_strategy, KernelSet kernels) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .why_unsupported =
              [layout](const Problem& problem) { return why_unsupported(problem, layout); },
          .start =
              [make = std::move(make_strategy), kernels](const Problem& problem,
                                                         const Context& context) {
                return std::make_unique<StrategyExecution>(problem, context, make, kernels);
              },
          .layout = layout};
}

}  // namespace jagbench

#include "impl/backends/strategy.h"

#include "impl/core/named.h"
#include "impl/kernels/cpu/kernels.h"

namespace jagbench {
namespace {

Tensor as_contiguous(const Tensor& tensor, const Allocator& allocator) {
  return tensor.is_contiguous() ? tensor : contiguous_copy(tensor, allocator);
}

class StrategyExecution final : public Execution {
 public:
  StrategyExecution(Problem problem, Context context, const StrategyFactory& make_strategy)
      : problem_(std::move(problem)),
        context_(std::move(context)),
        strategy_(make_strategy(problem_, context_)) {}

  void load(const Values& inputs) override {
    for (const Operand& operand : problem_.inputs) {
      const Value& value = get_named(inputs, operand.name, "input");
      if (operand.is_ragged()) {
        require_contiguous_items(value);
        strategy_->add_input(operand, value.ragged());
        ++ragged_inputs_;
      } else {
        dense_.push_back({operand.name, as_contiguous(value.dense(), context_.allocator)});
      }
    }
  }

  void plan() override {
    for (const Operand& operand : problem_.outputs) {
      if (operand.is_ragged()) {
        strategy_->add_output(operand);
      } else {
        dense_.push_back(allocate_as_list(operand, context_.allocator));
      }
    }
    strategy_->plan();
    kernel_ = problem_.op->cpu_kernel({problem_, dense_, context_.allocator, context_.threads});
  }

  void run() override {
    kernel_->begin();
    launches_ = strategy_->launch_all(*kernel_);
  }

  Values inputs() const override { return views(problem_.inputs, 0); }
  Values outputs() const override { return views(problem_.outputs, ragged_inputs_); }
  std::optional<int64_t> launches() const override { return launches_; }

 private:
  static void require_contiguous_items(const Value& value) {
    const Ragged& batch = value.ragged();
    if (batch.is_packed() ? !batch.values().is_contiguous()
                          : !std::ranges::all_of(batch.members(), &Tensor::is_contiguous)) {
      refuse("the items of {} must be contiguous", value.name);
    }
  }

  Values views(const std::vector<Operand>& operands, size_t next_ragged) const {
    Values values;
    for (const Operand& operand : operands) {
      values.push_back(operand.is_ragged() ? Value{operand.name, strategy_->view(next_ragged++)}
                                           : get_named(dense_, operand.name, "operand"));
    }
    return values;
  }

  Problem problem_;
  Context context_;
  std::unique_ptr<Strategy> strategy_;
  Values dense_;
  size_t ragged_inputs_ = 0;
  std::unique_ptr<Kernel> kernel_;
  int64_t launches_ = 0;
};

std::optional<std::string> why_unsupported(const Problem& problem) {
  if (cpu::has_kernels_for(problem.dtype())) return std::nullopt;
  return fmt::format("there is no {} kernel", name_of(problem.dtype()));
}

}  // namespace

Backend strategy_backend(std::string name, std::string summary, StrategyFactory make_strategy) {
  return {std::move(name), std::move(summary), why_unsupported,
          [make = std::move(make_strategy)](const Problem& problem, const Context& context) {
            return std::make_unique<StrategyExecution>(problem, context, make);
          }};
}

}  // namespace jagbench

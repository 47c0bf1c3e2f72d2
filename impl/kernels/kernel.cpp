#include "impl/kernels/kernel.h"

#include "impl/core/named.h"

namespace jagbench {
namespace {

class Fused final : public Kernel {
 public:
  Fused(KernelPtr first, KernelPtr second) : halves_{std::move(first), std::move(second)} {}

  void begin() override {
    for (const auto& half : halves_) half->begin();
  }
  void launch(const Launch& launch) override {
    for (const auto& half : halves_) half->launch(launch);
  }
  void finish() override {
    for (const auto& half : halves_) half->finish();
  }

 private:
  KernelPtr halves_[2];
};

std::vector<Op> with_cpu_kernels(std::vector<Op> ops) {
  for (Op& op : ops) {
    op.cpu_kernel = find_kernel(cpu::all_kernels(), op.name, false);
    op.cpu_backward = find_kernel(cpu::all_kernels(), op.name, true);
    if (!op.cpu_kernel)
      throw std::logic_error(fmt::format("no OpKernels in impl/kernels/cpu names {}", op.name));
  }
  return ops;
}

}  // namespace

OpKernels::Factory find_kernel(const std::vector<OpKernels>& entries, std::string_view op,
                               bool backward) {
  for (const OpKernels& entry : entries) {
    const OpKernels::Factory make = backward ? entry.backward : entry.forward;
    if (make != nullptr && std::ranges::count(entry.ops, op) > 0) return make;
  }
  return nullptr;
}

const std::vector<Op>& builtin_ops() {
  static const std::vector<Op> all = with_cpu_kernels(op_definitions());
  return all;
}

KernelPtr fused(KernelPtr first, KernelPtr second) {
  return std::make_unique<Fused>(std::move(first), std::move(second));
}

Tensor KernelSetup::dense(std::string_view name) const {
  const Value* value = find_named(dense_operands, name);
  return value != nullptr ? value->dense() : Tensor();
}

const Operand& KernelSetup::operand(std::string_view name) const {
  return problem.has_input(name) ? problem.input(name) : get_named(problem.outputs, name, "output");
}

size_t KernelSetup::ragged(std::string_view name) const {
  size_t position = 0;
  for (const auto* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands) {
      if (!operand.is_ragged()) continue;
      if (operand.name == name) return position;
      ++position;
    }
  }
  throw std::logic_error(fmt::format("{} has no ragged operand {}", problem.op->name, name));
}

}  // namespace jagbench

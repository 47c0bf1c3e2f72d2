#include "impl/kernels/kernel.h"

#include "impl/core/named.h"

namespace jagbench {
namespace {

class Fused final : public Kernel {
 public:
  Fused(std::unique_ptr<Kernel> first, std::unique_ptr<Kernel> second)
      : halves_{std::move(first), std::move(second)} {}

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
  std::unique_ptr<Kernel> halves_[2];
};

}  // namespace

std::unique_ptr<Kernel> fused(std::unique_ptr<Kernel> first, std::unique_ptr<Kernel> second) {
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

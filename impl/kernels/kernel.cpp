#include "impl/kernels/kernel.h"

#include "impl/core/named.h"

namespace jagbench {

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

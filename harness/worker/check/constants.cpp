#include "harness/worker/check/constants.h"

#include "impl/core/named.h"
#include "impl/kernels/constant_weight.h"

namespace jagbench {

ConstantWeights fresh_constants(const Problem& problem, Weights weights) {
  ConstantWeights constants;
  if (weights == Weights::changing || !can_be_constant(*problem.op, problem.pass)) return constants;
  for (const Operand& input : problem.inputs) {
    if (!input.is_ragged()) constants[input.name] = std::make_shared<ConstantWeight>();
  }
  return constants;
}

Values keeping_constants(Values values, const Values& original, const ConstantWeights& constants) {
  for (Value& value : values) {
    if (constants.contains(value.name)) value = get_named(original, value.name, "input");
  }
  return values;
}

}  // namespace jagbench

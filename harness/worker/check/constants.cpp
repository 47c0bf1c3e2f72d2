#include "harness/worker/check/constants.h"

#include "harness/model/catalog.h"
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

std::string kept_weights_hint(const Backend& backend, const Problem& problem, bool were_constant) {
  if (were_constant || !is_users(backend.plugin) || !can_be_constant(*problem.op, problem.pass))
    return "";
  return "; the weights had changed too, so if it keeps a copy of them, give --weights constant";
}

Values keeping_constants(Values values, const Values& original, const ConstantWeights& constants) {
  for (Value& value : values) {
    if (constants.contains(value.name)) value = get_named(original, value.name, "input");
  }
  return values;
}

}  // namespace jagbench

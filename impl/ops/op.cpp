#include "impl/ops/op.h"

#include "impl/core/named.h"

namespace jagbench {
namespace {

std::vector<Operand> in_op_order(const Op& op, const std::vector<Operand>& given) {
  for (const Operand& operand : given) {
    get_named(op.inputs, operand.name, "input");
    if (find_named(given, operand.name) != &operand) refuse("{} is given twice", operand.name);
  }
  std::vector<Operand> ordered;
  for (const InputSpec& spec : op.inputs) {
    if (const Operand* operand = find_named(given, spec.name)) {
      ordered.push_back(*operand);
    } else if (!spec.optional) {
      refuse("the input {} is missing", quote(spec.name));
    }
  }
  return ordered;
}

/// All float inputs share one type, which a batch of no items takes from the others.
void unify_float_types(std::vector<Operand>& inputs) {
  const Operand* first = nullptr;
  for (const Operand& operand : inputs) {
    if (operand.has_no_items() || !is_float(operand.dtype)) continue;
    if (first == nullptr) first = &operand;
    if (operand.dtype != first->dtype) {
      refuse("{} is {} but {} is {}", operand.name, name_of(operand.dtype), first->name,
             name_of(first->dtype));
    }
  }
  for (Operand& operand : inputs) {
    if (first != nullptr && operand.has_no_items()) operand.dtype = first->dtype;
  }
}

}  // namespace

bool Problem::has_input(std::string_view name) const { return find_named(inputs, name) != nullptr; }

const Operand& Problem::input(std::string_view name) const {
  return get_named(inputs, name, "input");
}

Operand& Problem::input(std::string_view name) {
  return const_cast<Operand&>(std::as_const(*this).input(name));
}

Problem make_problem(const Op& op, std::vector<Operand> inputs, const Params& params) {
  return with_context(op.name, [&] {
    Problem problem;
    problem.op = &op;
    problem.params = resolve_params(op.defaults, params);
    problem.inputs = in_op_order(op, inputs);
    unify_float_types(problem.inputs);
    op.shape_rule(problem);
    return problem;
  });
}

Work work_of(const Problem& problem) {
  Work work;
  for (const int64_t rows : problem.lengths().values()) {
    work.flops += problem.op->item_flops(problem, rows);
  }
  work.padded_flops = static_cast<double>(problem.batch()) *
                      problem.op->item_flops(problem, problem.lengths().longest());
  for (const auto* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands) work.bytes = checked_sum(work.bytes, operand.bytes());
  }
  return work;
}

}  // namespace jagbench

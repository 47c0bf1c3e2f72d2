#include "impl/ops/op.h"

#include <optional>

#include "impl/core/named.h"
#include "impl/ops/shape_rules.h"

namespace jagbench {
namespace {

constexpr const char* kGradY = "grad_y";

std::vector<Operand> in_op_order(const Op& op, const std::vector<Operand>& given) {
  for (const Operand& operand : given) {
    get_named(op.inputs, operand.name, "input");
    if (find_named(given, operand.name) != &operand) refuse("{} is given twice", operand.name);
  }
  std::vector<Operand> ordered;
  for (const OpInput& spec : op.inputs) {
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

/// A batch of no items cannot tell its dtype or its width, but a dense gradient of it can.
void inform_empty_batches(std::vector<Operand>& inputs, const Operand& grad_y) {
  for (Operand& input : inputs) {
    if (!input.has_no_items() || grad_y.is_ragged()) continue;
    input.dtype = grad_y.dtype;
    if (input.shape.rank() == 0 && grad_y.shape.rank() == 2) input.shape = grad_y.shape.without(0);
  }
}

/// Turns a forward problem into its backward or training pass.
void add_gradients(Problem& problem, Operand grad_y) {
  Operand wanted = problem.outputs.front();
  if (grad_y.has_no_items()) {
    grad_y.shape = wanted.shape;
    grad_y.dtype = wanted.dtype;
  }
  if (grad_y.is_ragged() && wanted.is_ragged()) require_same_items(wanted, grad_y);
  if (grad_y.is_ragged() != wanted.is_ragged() || grad_y.shape != wanted.shape ||
      grad_y.dtype != wanted.dtype) {
    refuse("grad_y must be {} {} as y is, got {} {}", name_of(wanted.dtype), shape_text(wanted),
           name_of(grad_y.dtype), shape_text(grad_y));
  }
  if (problem.pass == Pass::backward) problem.outputs.clear();
  for (const Operand& input : problem.inputs) {
    if (!is_float(input.dtype)) continue;
    problem.outputs.emplace_back(input).name = "grad_" + input.name;
    if (problem.pass == Pass::backward && !problem.op->backward_reads_inputs)
      problem.unread_bytes += input.bytes();
  }
  wanted.name = kGradY;
  problem.inputs.push_back(std::move(wanted));
}

}  // namespace

const std::vector<std::string>& pass_names() {
  static const std::vector<std::string> names{"forward", "backward", "train"};
  return names;
}

const std::string& name_of(Pass pass) { return pass_names()[static_cast<size_t>(pass)]; }

Pass parse_pass(std::string_view name) {
  return static_cast<Pass>(choice_index("pass", name, pass_names()));
}

DType Problem::dtype() const {
  for (const Operand& operand : inputs) {
    if (operand.dtype != DType::i64) return operand.dtype;
  }
  return DType::i64;
}

Extent Problem::largest_extent() const {
  if (extents.empty()) return {lengths.longest(), lengths.longest()};
  return {std::ranges::max(extents, {}, &Extent::rows).rows,
          std::ranges::max(extents, {}, &Extent::width).width};
}

double Problem::fill() const {
  double area = 0;
  for (const Extent& each : extents)
    area += static_cast<double>(each.rows) * static_cast<double>(each.width);
  if (!fills_area || area == 0) return lengths.fill();
  const Extent largest = largest_extent();
  return area / static_cast<double>(batch()) / static_cast<double>(largest.rows) /
         static_cast<double>(largest.width);
}

std::vector<std::string> Problem::options_used() const {
  std::vector<std::string> names;
  for (const auto& [name, is_used] : op->options) {
    if (is_used != nullptr ? is_used(*this) : params.at(name) != op->defaults.at(name))
      names.push_back(name);
  }
  return names;
}

bool Problem::updates_in_place(std::string_view name) const {
  return has_input(name) && find_named(outputs, name) != nullptr;
}

bool Problem::has_input(std::string_view name) const { return find_named(inputs, name) != nullptr; }

const Operand& Problem::input(std::string_view name) const {
  return get_named(inputs, name, "input");
}

Operand& Problem::input(std::string_view name) {
  return const_cast<Operand&>(std::as_const(*this).input(name));
}

Problem make_problem(const Op& op, std::vector<Operand> inputs, const Params& params, Pass pass) {
  return with_context(op.name, [&] {
    if (!op.has(pass)) refuse("there is no backward pass");
    std::optional<Operand> grad_y;
    if (pass != Pass::forward) {
      const auto found = std::ranges::find(inputs, kGradY, &Operand::name);
      if (found == inputs.end()) refuse("the input {} is missing", quote(kGradY));
      grad_y = *found;
      inputs.erase(found);
      inform_empty_batches(inputs, *grad_y);
    }
    Problem problem;
    problem.op = &op;
    problem.pass = pass;
    problem.params = resolve_params(op.defaults, params);
    problem.inputs = in_op_order(op, inputs);
    problem.lengths = problem.inputs.front().lengths;
    unify_float_types(problem.inputs);
    op.shape_rule(problem);
    if (grad_y) add_gradients(problem, *grad_y);
    return problem;
  });
}

Problem forward_of(const Problem& problem) {
  if (problem.pass == Pass::forward) return problem;
  return make_problem(*problem.op, {problem.inputs.begin(), problem.inputs.end() - 1},
                      problem.params);
}

Work work_of(const Problem& problem) {
  const double passes = (problem.pass != Pass::backward ? 1 : 0) +
                        (problem.pass != Pass::forward ? problem.op->backward_flops : 0);
  Work work{.bytes = -problem.unread_bytes};
  for (int64_t item = 0; item < problem.batch(); ++item)
    work.flops += passes * problem.op->item_flops(problem, problem.extent(item));
  work.padded_flops = work.flops;
  if (problem.batch() > 0 && problem.computes_padding) {
    work.padded_flops = passes * static_cast<double>(problem.batch()) *
                        problem.op->item_flops(problem, problem.largest_extent());
  }
  for (const auto* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands) work.bytes = checked_sum(work.bytes, operand.bytes());
  }
  return work;
}

}  // namespace jagbench

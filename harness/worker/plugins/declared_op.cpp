#include "harness/worker/plugins/declared_op.h"

#include "harness/model/text/json.h"
#include "harness/worker/plugins/declared_shapes.h"
#include "harness/worker/plugins/dlpack_exchange.h"

namespace jagbench {
namespace {

/// One item's work, as the plug-in counts it.
class ItemCounts {
 public:
  ItemCounts(std::string op, AskPython ask) : op_(std::move(op)), ask_(std::move(ask)) {}

  double operator()(const char* what, int64_t rows, const NamedSizes& sizes) {
    const auto key = std::tuple(std::string(what), rows, sizes);
    if (const auto found = known_.find(key); found != known_.end()) return found->second;
    return known_[key] = ask_(
               {{"do", "count"}, {"op", op_}, {"what", what}, {"rows", rows}, {"sizes", sizes}});
  }

 private:
  std::string op_;
  AskPython ask_;
  std::map<std::tuple<std::string, int64_t, NamedSizes>, double> known_;
};

void set_bytes(Problem& problem, const NamedSizes& sizes, ItemCounts& count) {
  double elements = 0;
  for (const int64_t rows : problem.lengths.values()) elements += count("elements", rows, sizes);
  const double bytes = elements * static_cast<double>(size_of(problem.dtype()));
  problem.unread_bytes = -static_cast<int64_t>(std::min(bytes, 0x1p62));
  for (const auto* operands : {&problem.inputs, &problem.outputs}) {
    for (const Operand& operand : *operands)
      problem.unread_bytes = checked_sum(problem.unread_bytes, operand.bytes());
  }
}

Dims shape_for_item(const Operand& operand, int64_t item) {
  if (operand.is_ragged()) return operand.item_shape(item);
  return operand.role == Role::per_item ? operand.shape.without(0) : operand.shape;
}

/// Zeros that any result meets, one for each output.
std::vector<Expected> unconstrained(const OracleCall& call) {
  std::vector<Expected> outputs;
  for (const Operand& output : call.problem.outputs) {
    const Dims shape = shape_for_item(output, call.item);
    const int64_t rows = output.is_ragged() ? shape[0] : 1;
    const int64_t columns = output.is_ragged() ? output.shape.product() : shape.product();
    const auto size = static_cast<size_t>(shape.product());
    outputs.push_back({{rows, columns, std::vector<double>(size)},
                       {rows, columns, std::vector(size, kUnconstrained)}});
  }
  return outputs;
}

/// The reference gives each output's values, and a scale: how far they move, in roundoffs, when the
/// inputs move by one. Its longest sum is unknown, so it is taken to be over the longest dim.
/// For the ordinary grade it also gives the error of rounding each of its own steps.
std::vector<Expected> from_reference(const OracleCall& call, const AskPython& ask,
                                     double roundoffs) {
  std::vector<Expected> outputs = unconstrained(call);
  const auto is_empty = [](const Expected& output) { return output.value.values.empty(); };
  if (std::ranges::all_of(outputs, is_empty)) return outputs;
  Json request{{"do", "reference"},
               {"op", call.problem.op->name},
               {"params", params_to_json(call.problem.params)},
               {"values_only", call.values_only}};
  if (call.step) {
    request["roundoffs"] = {limits_of(call.problem.dtype()).roundoff, call.limits.roundoff};
    request["smallest_normal"] = limits_of(call.problem.dtype()).smallest_normal;
  }
  int64_t longest = 1;
  for (const Operand& input : call.problem.inputs) {
    const Dims shape = shape_for_item(input, call.item);
    for (const int64_t size : shape) longest = std::max(longest, size);
    request["inputs"][input.name] =
        interpreter::lend(Tensor::of(shape, DType::f64, call[input.name].values));
  }
  for (const Operand& output : call.problem.outputs) {
    const Dims shape = shape_for_item(output, call.item);
    request["shapes"].push_back(std::vector(shape.begin(), shape.end()));
  }
  const Json answers = ask(request);
  const double error = call.limits.roundoff * (roundoffs + call.growth(longest));
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].value.values = interpreter::borrow(answers.at(i).at(0), Device::cpu).to_doubles();
    if (call.values_only) continue;
    outputs[i].bound.values = interpreter::borrow(answers.at(i).at(1), Device::cpu).to_doubles();
    for (double& bound : outputs[i].bound.values)
      bound = error * bound + 2 * call.limits.smallest_normal;
    if (call.step)
      outputs[i].steps.values = interpreter::borrow(answers.at(i).at(2), Device::cpu).to_doubles();
  }
  return outputs;
}

}  // namespace

void add_declared_op(Catalog& catalog, const std::string& plugin, const Json& declaration,
                     const AskPython& ask, bool judges) {
  const std::string name = declaration.at("name");
  if (find_named(catalog.ops, name) != nullptr) refuse("there is already an op {}", quote(name));
  const DeclaredShapes shapes(declaration);
  const auto count = std::make_shared<ItemCounts>(name, ask);
  const bool counts_elements = declaration.at("counts_elements");
  catalog.ops.push_back({.name = name,
                         .summary = declaration.at("summary"),
                         .inputs = shapes.input_specs(),
                         .defaults = params_from_json(declaration.at("params")),
                         .shape_rule =
                             [=](Problem& problem) {
                               shapes.apply(problem);
                               if (counts_elements)
                                 set_bytes(problem, shapes.sizes_of(problem), *count);
                             },
                         .item_flops =
                             [=](const Problem& problem, Extent extent) {
                               return (*count)("flops", extent.rows, shapes.sizes_of(problem));
                             },
                         .plugin = plugin});
  const Oracle oracle =
      [ask, roundoffs = declaration.at("roundoffs").get<double>()](const OracleCall& call) {
        return from_reference(call, ask, roundoffs);
      };
  catalog.references.push_back({.name = name,
                                .independent = Independent::neither,
                                .forward = judges ? oracle : unconstrained,
                                .variants = shapes.variants(),
                                .sums_rows = true});
}

}  // namespace jagbench

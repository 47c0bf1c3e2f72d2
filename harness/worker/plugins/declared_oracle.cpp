#include "harness/worker/plugins/declared_oracle.h"

#include <span>

#include "harness/worker/check/blocks.h"
#include "harness/worker/plugins/interpreter.h"
#include "impl/core/named.h"

namespace jagbench {
namespace {

using Operands = std::span<const Operand>;

Dims shape_for_item(const Operand& operand, int64_t item) {
  if (operand.is_ragged()) return operand.item_shape(item);
  return operand.role == Role::per_item ? operand.shape.without(0) : operand.shape;
}

/// Zeros in the shape of each output. They add nothing to a sum over the batch, or to its bound.
std::vector<Expected> exact_zeros(Operands operands, int64_t item) {
  std::vector<Expected> outputs;
  for (const Operand& output : operands) {
    const Dims shape = shape_for_item(output, item);
    const int64_t rows = output.is_ragged() ? shape[0] : 1;
    const int64_t columns = output.is_ragged() ? output.shape.product() : shape.product();
    const Matrix zeros{rows, columns, std::vector<double>(static_cast<size_t>(shape.product()))};
    outputs.push_back({zeros, zeros, output.role == Role::shared ? zeros : Matrix{}});
  }
  return outputs;
}

/// `function` is the argument of `jagbench.op` that is to be called.
Json reference_request(const char* function, const Problem& problem) {
  return {{"do", "reference"},
          {"function", function},
          {"op", problem.op->name},
          {"params", params_to_json(problem.params)},
          {"inputs", Json::object()}};
}

/// The function gives each output's values, and a scale: how far they move, in roundoffs, when the
/// inputs move by one. Its longest sum is unknown, so it is taken to be over the longest dim.
/// For the ordinary grade it also gives the error of rounding each of its own steps.
std::vector<Expected> from_function(const char* function, const OracleCall& call, Operands inputs,
                                    Operands operands, double roundoffs) {
  std::vector<Expected> outputs = exact_zeros(operands, call.item);
  const auto is_empty = [](const Expected& output) { return output.value.values.empty(); };
  if (std::ranges::all_of(outputs, is_empty)) return outputs;
  Json request = reference_request(function, call.problem);
  request["values_only"] = call.values_only;
  if (call.step) {
    request["roundoffs"] = {limits_of(call.problem.dtype()).roundoff, call.limits.roundoff};
    request["smallest_normal"] = limits_of(call.problem.dtype()).smallest_normal;
  }
  int64_t longest = 1;
  for (const Operand& input : inputs) {
    const Dims shape = shape_for_item(input, call.item);
    for (const int64_t size : shape) longest = std::max(longest, size);
    request["inputs"][input.name] =
        interpreter::lend(Tensor::of(shape, DType::f64, call[input.name].values));
  }
  for (const Operand& output : operands) {
    const Dims shape = shape_for_item(output, call.item);
    request["shapes"].push_back(std::vector(shape.begin(), shape.end()));
  }
  const Json answers = interpreter::ask(request);
  const double error = call.limits.roundoff * (roundoffs + call.growth(longest));
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto answer = [&](size_t part) {
      return interpreter::borrow(answers.at(i).at(part), Device::cpu).to_doubles();
    };
    Expected& output = outputs[i];
    const bool summed = operands[i].role == Role::shared;
    output.value.values = answer(0);
    if (call.values_only) continue;
    output.bound.values = answer(1);
    if (summed) output.magnitude = output.bound;
    // A negative scale says that nothing can be asked of the element.
    for (double& bound : output.bound.values)
      bound = bound < 0 ? kUnconstrained : error * bound + 2 * call.limits.smallest_normal;
    if (!call.step) continue;
    output.steps.values = answer(2);
    // These have their margin already, and the checker adds its own to the steps of a sum.
    for (double& step : output.steps.values) step /= summed ? kScatter : 1;
  }
  return outputs;
}

/// The checker divides the sums over the batch, and leaves each item's own gradients to the oracle.
void divide_gradient(Expected& gradient, double divisor) {
  for (double& bound : gradient.bound.values)
    bound = divisor == 0 || bound == kUnconstrained ? kUnconstrained : bound / divisor;
  if (divisor == 0) return;
  for (double& value : gradient.value.values) value /= divisor;
  for (double& step : gradient.steps.values) step /= divisor;
}

/// What `mean_over` counts in all the items. It is given the inputs that it `takes`.
double counted_in_batch(const Problem& problem, const Values& inputs, const Names& takes) {
  double total = 0;
  for (int64_t item = 0; item < problem.batch(); ++item) {
    Json request = reference_request("mean_over", problem);
    for (const std::string& name : takes) {
      const Operand& input = problem.input(name);
      const Tensor part =
          block_of(get_named(inputs, name, "input"), input, {item, 0, 1}, Independent::neither);
      request["inputs"][name] =
          interpreter::lend(Tensor::of(shape_for_item(input, item), DType::f64, part.to_doubles()));
    }
    total += interpreter::ask(request).get<double>();
  }
  return total;
}

}  // namespace

void add_declared_oracles(Reference& reference, const Json& declaration) {
  const double roundoffs = declaration.at("roundoffs");
  const size_t input_count = declaration.at("inputs").size();
  const size_t output_count = declaration.at("outputs").size();
  reference.forward = [=](const OracleCall& call) {
    return from_function("reference", call, Operands(call.problem.inputs).first(input_count),
                         Operands(call.problem.outputs).first(output_count), roundoffs);
  };
  if (const Json& takes = declaration.at("mean_over_takes"); !takes.is_null()) {
    reference.divisor = [names = takes.get<Names>()](const Problem& problem, const Values& inputs) {
      return counted_in_batch(problem, inputs, names);
    };
  }
  if (declaration.at("backward") == false) return;
  reference.backward = [=](const OracleCall& call) {
    const Operands operands =
        Operands(call.problem.outputs).subspan(call.problem.pass == Pass::train ? output_count : 0);
    // An output with no elements depends on nothing.
    std::vector<Expected> gradients =
        call["grad_y"].values.empty()
            ? exact_zeros(operands, call.item)
            : from_function("backward", call, call.problem.inputs, operands, roundoffs);
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (operands[i].role != Role::shared) divide_gradient(gradients[i], call.divisor);
    }
    return gradients;
  };
}

}  // namespace jagbench

#include "harness/worker/plugins/loading.h"

#include "harness/model/declared_op.h"
#include "harness/worker/plugins/interpreter.h"
#include "impl/plugins/shared_object.h"

namespace jagbench {
namespace {

Dims shape_for_item(const Operand& operand, int64_t item) {
  if (operand.is_ragged()) return operand.item_shape(item);
  return operand.role == Role::per_item ? operand.shape.without(0) : operand.shape;
}

/// Zeros in the shape of each output, with no bound.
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
std::vector<Expected> from_reference(const OracleCall& call, double roundoffs) {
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
  const Json answers = interpreter::ask(request);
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

Json load_plugin(Catalog& catalog, const Plugin& plugin) {
  // Half of a run would otherwise be of another build.
  if (plugin.file != kPeers && digest_of_file(plugin.file) != plugin.digest)
    refuse("{} has changed since the command began", quote(plugin.file));
  if (plugin.is_python()) {
    Json declared = interpreter::ask({{"do", "describe"}, {"plugin", plugin.file}});
    for (const Json& op : declared.at("ops")) {
      const double roundoffs = op.at("roundoffs");
      add_declared_op(catalog, plugin.file, op, interpreter::ask,
                      [=](const OracleCall& call) { return from_reference(call, roundoffs); });
    }
    for (const Json& backend : declared.at("backends"))
      catalog.backends.emplace_back(python_backend(backend)).plugin = plugin.file;
    return declared;
  }
  Json declared{{"backends", Json::array()}, {"ops", Json::array()}};
  for (const Backend& backend : load_shared_object(plugin.file)) {
    declared["backends"].push_back({{"name", backend.name},
                                    {"summary", backend.summary},
                                    {"layout", name_of(backend.layout)}});
    catalog.backends.emplace_back(backend).plugin = plugin.file;
  }
  return declared;
}

}  // namespace jagbench

#include "impl/plugins/plugin_call.h"

#include "impl/core/dlpack.h"
#include "impl/core/named.h"
#include "impl/kernels/gpu.h"

namespace jagbench {

PluginCall::PluginCall(Problem problem, Context context, int32_t layout)
    : problem_(std::move(problem)), context_(std::move(context)), layout_(layout) {
  for (const auto& [name, value] : problem_.params) add_param(name, value);
  call_.op = problem_.op->name.c_str();
  call_.pass = name_of(problem_.pass).c_str();
  call_.dtype = to_dlpack(problem_.dtype());
  call_.device = to_dlpack(problem_.device);
  call_.threads = context_.threads.count;
  if (const Gpu* gpu = gpu_of(context_.allocator)) call_.stream = gpu->stream();
  call_.params = params_.data();
  call_.param_count = static_cast<int32_t>(params_.size());
}

void PluginCall::add_param(const std::string& name, const Param& value) {
  std::vector<double>& numbers = numbers_.emplace_back();
  std::vector<const char*>& strings = strings_.emplace_back();
  if (const auto* flag = std::get_if<bool>(&value)) numbers = {*flag ? 1.0 : 0.0};
  if (const auto* number = std::get_if<double>(&value)) numbers = {*number};
  if (const auto* list = std::get_if<std::vector<double>>(&value)) numbers = *list;
  if (const auto* text = std::get_if<std::string>(&value)) strings = {text->c_str()};
  if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
    for (const std::string& text : *texts) strings.push_back(text.c_str());
  }
  params_.push_back({name.c_str(), std::ssize(numbers) + std::ssize(strings),
                     numbers.empty() ? nullptr : numbers.data(),
                     strings.empty() ? nullptr : strings.data()});
}

void PluginCall::add_inputs(const Values& given) {
  for (const Operand& operand : problem_.inputs)
    operands_.emplace_back(operand, find_named(given, operand.name), layout_, context_);
  inputs_ = descriptions(problem_.inputs);
  call_.inputs = inputs_.data();
  call_.input_count = static_cast<int32_t>(inputs_.size());
}

void PluginCall::add_outputs() {
  for (const Operand& operand : problem_.outputs) {
    if (!problem_.updates_in_place(operand.name))
      operands_.emplace_back(operand, nullptr, layout_, context_);
  }
  outputs_ = descriptions(problem_.outputs);
  call_.outputs = outputs_.data();
  call_.output_count = static_cast<int32_t>(outputs_.size());
}

void PluginCall::add_workspace(int64_t bytes) {
  workspace_ = Tensor::empty({bytes}, DType::u8, context_.allocator, Purpose::workspace);
  call_.workspace = workspace_.data();
  call_.workspace_bytes = bytes;
}

const PluginOperand& PluginCall::operand_named(std::string_view name) const {
  return *std::ranges::find_if(
      operands_, [&](const PluginOperand& operand) { return operand.description().name == name; });
}

std::vector<JagbenchOperand> PluginCall::descriptions(const std::vector<Operand>& operands) const {
  std::vector<JagbenchOperand> all;
  for (const Operand& operand : operands) {
    // A shape without data has no device of its own.
    all.emplace_back(operand_named(operand.name).description()).values.device = call_.device;
  }
  return all;
}

Values PluginCall::views(const std::vector<Operand>& operands) const {
  Values values;
  for (const Operand& operand : operands) values.push_back(operand_named(operand.name).view());
  return values;
}

}  // namespace jagbench

#pragma once

#include <deque>

#include "impl/plugins/plugin_operand.h"

namespace jagbench {

/// A JagbenchCall, and all that it points to.
class PluginCall {
 public:
  PluginCall(Problem problem, Context context, int32_t layout);
  PluginCall(const PluginCall&) = delete;
  PluginCall& operator=(const PluginCall&) = delete;

  /// In this order, once each. An input that is not in `given` gets uninitialised memory.
  void add_inputs(const Values& given);
  void add_outputs();
  void add_workspace(int64_t bytes);

  const JagbenchCall* get() const { return &call_; }
  bool is_dry_run() const { return context_.allocator.options().dry_run; }
  Values inputs() const { return views(problem_.inputs); }
  Values outputs() const { return views(problem_.outputs); }

 private:
  void add_param(const std::string& name, const Param& value);
  const PluginOperand& operand_named(std::string_view name) const;
  std::vector<JagbenchOperand> descriptions(const std::vector<Operand>& operands) const;
  Values views(const std::vector<Operand>& operands) const;

  Problem problem_;
  Context context_;
  int32_t layout_;
  std::deque<PluginOperand> operands_;
  std::vector<JagbenchOperand> inputs_;
  std::vector<JagbenchOperand> outputs_;
  std::deque<std::vector<double>> numbers_;
  std::deque<std::vector<const char*>> strings_;
  std::vector<JagbenchParam> params_;
  Tensor workspace_;
  JagbenchCall call_{};
};

}  // namespace jagbench

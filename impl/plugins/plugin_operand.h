#pragma once

#include "impl/backends/backend.h"
#include "impl/plugins/include/jagbench/abi.h"

namespace jagbench {

/// One operand in the layout that a plug-in asked for. Its description points into it.
class PluginOperand {
 public:
  /// Holds the elements of `given`, or uninitialised ones if that is null. It uses `given` as it is
  /// where that meets the contract. `operand` must outlive it.
  PluginOperand(const Operand& operand, const Value* given, int32_t layout, const Context& context);
  PluginOperand(const PluginOperand&) = delete;
  PluginOperand& operator=(const PluginOperand&) = delete;

  const JagbenchOperand& description() const { return description_; }
  /// Its items in the batch's order, without padding.
  Value view() const;

 private:
  void lay_packed(const Ragged* given, const Context& context);
  void lay_padded(const Ragged* given, const Context& context);
  void lay_list(const Ragged* given, const Allocator& allocator);

  const Operand& operand_;
  int32_t layout_;
  Tensor values_;
  Tensor offsets_;
  Tensor device_offsets_;
  Ragged items_;
  std::vector<DLTensor> item_descriptions_;
  JagbenchOperand description_{};
};

}  // namespace jagbench

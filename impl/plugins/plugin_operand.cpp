#include "impl/plugins/plugin_operand.h"

#include "impl/backends/item_copies.h"
#include "impl/core/dlpack.h"
#include "impl/kernels/gpu.h"

namespace jagbench {
namespace {

constexpr uintptr_t kPromisedAlignment = 16;

bool meets_contract(const Tensor& tensor) {
  return tensor.is_contiguous() &&
         reinterpret_cast<uintptr_t>(tensor.data()) % kPromisedAlignment == 0;
}

/// Reshaped, since a contiguous tensor may have any stride in a dim of size 1.
Tensor as_promised(const Tensor& tensor, const Allocator& allocator) {
  return meets_contract(tensor) ? tensor.reshape(tensor.shape())
                                : contiguous_copy(tensor, allocator);
}

}  // namespace

PluginOperand::PluginOperand(const Operand& operand, const Value* given, int32_t layout,
                             const Context& context)
    : operand_(operand), layout_(layout) {
  const Allocator& allocator = context.allocator;
  description_.name = operand.name.c_str();
  if (!operand.is_ragged()) {
    values_ = given != nullptr ? as_promised(given->dense(), allocator)
                               : Tensor::empty(operand.shape, operand.dtype, allocator);
    description_.values = to_dlpack(values_);
    return;
  }
  device_offsets_ = offsets_ = offsets_of(operand.lengths, allocator);
  if (gpu_of(allocator) != nullptr) {
    device_offsets_ = layout == JAGBENCH_LIST
                          ? Tensor()
                          : contiguous_copy(offsets_, allocator, Purpose::workspace);
  }
  const Ragged* batch = given != nullptr ? &given->ragged() : nullptr;
  if (layout == JAGBENCH_PACKED) lay_packed(batch, context);
  if (layout == JAGBENCH_PADDED) lay_padded(batch, context);
  if (layout == JAGBENCH_LIST) lay_list(batch, allocator);
  for (const Tensor& item : items_.members()) item_descriptions_.push_back(to_dlpack(item));
  description_.values = to_dlpack(values_);
  description_.count = operand.lengths.size();
  description_.offsets = offsets_.data_as<const int64_t>();
  if (device_offsets_.defined() && device_offsets_.device() != Device::meta)
    description_.device_offsets = device_offsets_.data_as<const int64_t>();
  description_.items = item_descriptions_.empty() ? nullptr : item_descriptions_.data();
}

void PluginOperand::lay_packed(const Ragged* given, const Context& context) {
  const Dims shape = operand_.shape.with_front(operand_.lengths.total());
  if (given != nullptr && given->size() > 0 && given->is_packed() && !given->lengths().defined()) {
    const Tensor rows = given->values().narrow(0, *given->offsets().data_as<int64_t>(), shape[0]);
    if (meets_contract(rows)) values_ = rows.reshape(shape);
  }
  const bool in_place = values_.defined();
  if (!in_place) values_ = Tensor::empty(shape, operand_.dtype, context.allocator);
  if (operand_.grids) {
    items_ = with_items(
        Ragged::packed(values_, offsets_), context.allocator,
        [&](const Tensor& rows, int64_t item) { return rows.reshape(operand_.item_shape(item)); });
  }
  if (given == nullptr || in_place) return;
  const auto flattened = [&](const Tensor& item, int64_t /*index*/) {
    return as_rows(item, operand_, context.allocator);
  };
  gather(operand_, operand_.grids ? with_items(*given, context.allocator, flattened) : *given,
         {.count = given->size(),
          .row_bytes = operand_.row_bytes(),
          .base = values_.data(),
          .offsets = offsets_.data_as<const int64_t>(),
          .gpu_offsets = device_offsets_.data_as<const int64_t>()},
         {}, context);
}

void PluginOperand::lay_padded(const Ragged* given, const Context& context) {
  const Lengths& lengths = operand_.lengths;
  values_ = Tensor::empty(operand_.shape.with_front(lengths.longest()).with_front(lengths.size()),
                          operand_.dtype, context.allocator, Purpose::padding);
  values_.storage().claim(operand_.bytes());
  if (given == nullptr) return;
  gather(operand_, given->unbind(),
         {.count = lengths.size(),
          .row_bytes = operand_.row_bytes(),
          .base = values_.data(),
          .uniform_rows = lengths.longest()},
         {}, context);
}

void PluginOperand::lay_list(const Ragged* given, const Allocator& allocator) {
  values_ = Tensor::empty(operand_.shape.with_front(operand_.lengths.total()), operand_.dtype,
                          Allocator({.dry_run = true}));
  const auto promised = [&](const Tensor& item, int64_t /*index*/) {
    return as_promised(item, allocator);
  };
  items_ = given != nullptr ? with_items(*given, allocator, promised)
                            : allocate_as_list(operand_, allocator).ragged();
}

Value PluginOperand::view() const {
  if (!operand_.is_ragged()) return {operand_.name, values_};
  if (layout_ == JAGBENCH_LIST || operand_.grids) return {operand_.name, items_};
  if (layout_ == JAGBENCH_PACKED) return {operand_.name, Ragged::packed(values_, offsets_)};
  std::vector<Tensor> items;
  items.reserve(operand_.lengths.values().size());
  for (const int64_t length : operand_.lengths.values())
    items.push_back(values_.select(0, std::ssize(items)).narrow(0, 0, length));
  return {operand_.name, Ragged::list(std::move(items))};
}

}  // namespace jagbench

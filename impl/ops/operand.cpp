#include "impl/ops/operand.h"

#include "impl/core/error.h"

namespace jagbench {

Lengths::Lengths(std::vector<int64_t> lengths)
    : values_(std::make_shared<const std::vector<int64_t>>(std::move(lengths))) {
  for (int64_t item = 0; item < size(); ++item) {
    const int64_t length = (*this)[item];
    if (length < 0) refuse("item {} has the negative length {}", item, length);
    total_ = checked_sum(total_, length);
    longest_ = std::max(longest_, length);
  }
}

double Lengths::fill() const {
  if (total_ == 0) return 1;
  return static_cast<double>(total_) / static_cast<double>(longest_) / static_cast<double>(size());
}

int64_t Operand::elements() const {
  return checked_product(is_ragged() ? lengths.total() : 1, shape.product());
}

std::string shape_text(const Operand& operand) {
  if (!operand.is_ragged()) return to_string(operand.shape);
  std::string text = "<L";
  for (const int64_t size : operand.shape) text += fmt::format(", {}", size);
  return text + ">";
}

Operand describe(const Value& value) {
  if (!value.is_ragged()) {
    return {value.name, Role::shared, value.dense().dtype(), value.dense().shape()};
  }
  const Ragged& batch = value.ragged();
  std::vector<int64_t> lengths;
  Dims row;
  for (int64_t i = 0; i < batch.size(); ++i) {
    const Dims shape = batch.item(i).shape();
    if (shape.rank() == 0) refuse("{}: item {} is a scalar and has no rows", value.name, i);
    if (i == 0) row = shape.without(0);
    if (shape.without(0) != row) {
      refuse("{}: item {} has the shape {}, but item 0 has rows of {}", value.name, i,
             to_string(shape), to_string(row));
    }
    lengths.push_back(shape[0]);
  }
  return {value.name, Role::ragged, batch.dtype(), row, Lengths(std::move(lengths))};
}

std::vector<Operand> describe(const Values& values) {
  std::vector<Operand> operands;
  for (const Value& value : values) operands.push_back(describe(value));
  return operands;
}

Value allocate_as_list(const Operand& operand, const Allocator& allocator) {
  if (!operand.is_ragged()) {
    return {operand.name, Tensor::empty(operand.shape, operand.dtype, allocator)};
  }
  std::vector<Tensor> items;
  items.reserve(operand.lengths.values().size());
  for (const int64_t length : operand.lengths.values()) {
    items.push_back(Tensor::empty(operand.shape.with_front(length), operand.dtype, allocator));
  }
  return {operand.name, Ragged::list(std::move(items), allocator)};
}

}  // namespace jagbench

#include "impl/ops/operand.h"

#include "impl/core/error.h"

namespace jagbench {

namespace {

std::vector<int64_t> elements_of(const Value& value) {
  std::vector<int64_t> elements;
  for (int64_t i = 0; i < value.tensor_count(); ++i) {
    const Tensor given = value.tensor(i);
    const Tensor vector = is_gpu(given.device()) ? contiguous_copy(given) : given;
    for (int64_t row = 0; row < vector.shape()[0]; ++row)
      elements.push_back(vector.data_as<const int64_t>()[row * vector.strides()[0]]);
  }
  return elements;
}

bool holds_indices(const Tensor& tensor) {
  return tensor.dtype() == DType::i64 && tensor.rank() == 1 && tensor.device() != Device::meta;
}

}  // namespace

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

Dims Operand::item_shape(int64_t item) const {
  if (!grids) return shape.with_front(lengths[item]);
  Dims whole = (*grids)[static_cast<size_t>(item)];
  for (const int64_t size : shape) whole.push_back(size);
  return whole;
}

void set_grids(Operand& operand, std::vector<Dims> grids) {
  std::vector<int64_t> lengths;
  lengths.reserve(grids.size());
  for (const Dims& grid : grids) lengths.push_back(grid.product());
  operand.lengths = Lengths(std::move(lengths));
  operand.grids = std::make_shared<const std::vector<Dims>>(std::move(grids));
}

std::string shape_text(const Operand& operand) {
  if (!operand.is_ragged()) return to_string(operand.shape);
  std::string text = "<L";
  const int ragged_dims =
      operand.grids && !operand.has_no_items() ? operand.grids->front().rank() : 1;
  for (int dim = 1; dim < ragged_dims; ++dim) text += ", j";
  for (const int64_t size : operand.shape) text += fmt::format(", {}", size);
  return text + ">";
}

Operand describe(const Value& value) {
  if (!value.is_ragged()) {
    const Tensor& tensor = value.dense();
    Operand operand{value.name, Role::shared, tensor.dtype(), tensor.shape()};
    if (holds_indices(tensor)) operand.indices = shared_indices(elements_of(value));
    return operand;
  }
  const Ragged& batch = value.ragged();
  Operand operand{value.name, Role::ragged, batch.dtype(), {}};
  if (batch.size() == 0) {
    if (batch.is_packed()) operand.shape = batch.values().shape().without(0);
    return operand;
  }
  const Dims first = batch.item(0).shape();
  if (first.rank() == 0) refuse("{}: its items are scalars and have no rows", value.name);
  int leading = 1;
  std::vector<Dims> shapes;
  for (int64_t i = 0; i < batch.size(); ++i) {
    shapes.push_back(batch.item(i).shape());
    for (int dim = leading; dim < first.rank(); ++dim) {
      if (shapes.back()[dim] != first[dim]) leading = dim + 1;
    }
  }
  for (Dims& shape : shapes) shape = shape.slice(0, leading);
  operand.shape = first.slice(leading, first.rank());
  set_grids(operand, std::move(shapes));
  if (leading == 1) operand.grids.reset();
  if (holds_indices(batch.item(0))) operand.indices = shared_indices(elements_of(value));
  return operand;
}

Tensor as_rows(const Tensor& item, const Operand& operand, const Allocator& allocator) {
  if (!operand.grids) return item;
  const int64_t rows = item.shape().slice(0, item.rank() - operand.shape.rank()).product();
  return contiguous(item, allocator).reshape(operand.shape.with_front(rows));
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
  for (int64_t item = 0; item < operand.lengths.size(); ++item) {
    items.push_back(Tensor::empty(operand.item_shape(item), operand.dtype, allocator));
  }
  return {operand.name, Ragged::list(std::move(items), allocator)};
}

}  // namespace jagbench

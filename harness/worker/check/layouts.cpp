#include "harness/worker/check/layouts.h"

#include <cmath>
#include <cstring>

#include "impl/core/error.h"
#include "impl/ops/item_views.h"

namespace jagbench {
namespace {

/// Counted as padding, but for the `real` elements.
Tensor poisoned(const Dims& shape, DType dtype, int64_t real, const Allocator& allocator) {
  Tensor tensor = Tensor::empty(shape, dtype, allocator, Purpose::padding);
  tensor.storage().claim(real * size_of(dtype));
  if (tensor.device() == Device::cpu && real < tensor.elements())
    std::memset(tensor.data(), kPoisonByte, static_cast<size_t>(tensor.bytes()));
  return tensor;
}

/// A maximum may drop a NaN, so every other hole holds inf.
void put_inf_in_holes(const Ragged& batch) {
  if (batch.device() != Device::cpu || !is_float(batch.dtype())) return;
  const auto* offsets = batch.offsets().data_as<const int64_t>();
  for (int64_t item = 0; item < batch.size(); item += 2) {
    const int64_t end = offsets[item] + batch.item(item).shape()[0];
    const Tensor hole = batch.values().narrow(0, end, offsets[item + 1] - end);
    hole.assign(std::vector(static_cast<size_t>(hole.elements()), HUGE_VAL));
  }
}

Ragged empty_packed(const Operand& operand, Layout layout, const Allocator& allocator) {
  const int64_t spare = layout == Layout::offset ? 3 : 0;
  std::vector<int64_t> offsets{spare};
  for (const int64_t length : operand.lengths.values()) {
    offsets.push_back(
        checked_sum(offsets.back(), length + (layout == Layout::holes ? 1 + length / 4 : 0)));
  }
  const Dims shape = operand.shape.with_front(offsets.back() + spare);
  const int64_t skew = layout == Layout::offset ? 1 : 0;
  Tensor values = poisoned({shape.product() + skew}, operand.dtype, operand.elements(), allocator)
                      .narrow(0, skew, shape.product());
  if (layout == Layout::transposed) {
    Dims stored = operand.shape;
    stored.push_back(shape[0]);
    values = values.reshape(stored);
    for (int dim = stored.rank() - 1; dim > 0; --dim) values = values.transpose(dim, dim - 1);
  } else {
    values = values.reshape(shape);
  }
  const Tensor lengths =
      layout == Layout::holes ? Tensor::index(operand.lengths.values(), allocator) : Tensor();
  Ragged batch = Ragged::packed(values, Tensor::index(offsets, allocator), lengths);
  if (layout == Layout::holes) put_inf_in_holes(batch);
  return batch;
}

/// In turn: some of a wider tensor's columns, every second column, and columns stored one by one.
Tensor empty_slice(const Dims& shape, DType dtype, int64_t turn, const Allocator& allocator) {
  if (shape.rank() == 0) return Tensor::empty(shape, dtype, allocator);
  const int last = shape.rank() - 1;
  Dims wide = shape;
  wide[last] = 2 * shape[last] + 1;
  if (turn % 3 == 2) std::swap(wide[0], wide[last]);
  Tensor whole = poisoned(wide, dtype, shape.product(), allocator);
  if (turn % 3 == 2) whole = whole.transpose(0, last);
  whole = whole.narrow(last, 1, 2 * shape[last]);
  Dims strides = whole.strides();
  if (turn % 3 == 1) strides[last] *= 2;
  // The stride of a dim of size 1 means nothing, so it may be anything.
  for (int dim = 0; dim <= last; ++dim) {
    if (shape[dim] == 1) strides[dim] = 999;
  }
  return whole.as_strided(shape, strides);
}

/// The part of `tensor` that its expansion repeats: in turn, its first row and its first column.
Tensor seed_of(const Tensor& tensor, int64_t turn) {
  if (tensor.rank() == 0 || tensor.elements() == 0 || !is_float(tensor.dtype())) return tensor;
  return tensor.narrow(turn % 2 == 0 ? 0 : tensor.rank() - 1, 0, 1);
}

/// A value whose tensors are `make(index)`.
template <class Make>
Value value_of(const std::string& name, bool ragged, int64_t count, const Allocator& allocator,
               const Make& make) {
  if (!ragged) return {name, make(0)};
  std::vector<Tensor> items;
  items.reserve(static_cast<size_t>(count));
  for (int64_t i = 0; i < count; ++i) items.push_back(make(i));
  return {name, Ragged::list(std::move(items), allocator)};
}

Value expansion_of(const Value& source, const Allocator& allocator) {
  return value_of(source.name, source.is_ragged(), source.tensor_count(), allocator,
                  [&](int64_t i) {
                    return contiguous_copy(seed_of(source.tensor(i), i), allocator)
                        .expand(source.tensor(i).shape());
                  });
}

Value empty_in(const Operand& operand, Layout layout, const Allocator& allocator) {
  // Several ragged dims cannot be packed along one.
  if (layout == Layout::strided || (operand.grids && layout == Layout::transposed)) {
    return value_of(
        operand.name, operand.is_ragged(), operand.lengths.size(), allocator, [&](int64_t i) {
          const Dims shape = operand.is_ragged() ? operand.item_shape(i) : operand.shape;
          return empty_slice(shape, operand.dtype,
                             layout == Layout::strided && operand.is_ragged() ? i : 2, allocator);
        });
  }
  // Such items have no offsets, so lying back to back is as near as they come to being packed.
  if (operand.grids && layout == Layout::packed) {
    return cut_into_items(Tensor::empty({operand.elements()}, operand.dtype, allocator), operand,
                          allocator);
  }
  if (layout == Layout::contiguous || !operand.is_ragged() || operand.grids)
    return allocate_as_list(operand, allocator);
  return {operand.name, empty_packed(operand, layout, allocator)};
}

}  // namespace

Value present(const Operand& operand, const Value* source, Layout layout,
              const Allocator& allocator) {
  if (layout == Layout::expanded) return expansion_of(*source, allocator);
  Value value = empty_in(operand, layout, allocator);
  for (int64_t i = 0; source != nullptr && i < source->tensor_count(); ++i)
    copy(source->tensor(i), value.tensor(i));
  return value;
}

Values repeated(const Values& inputs) {
  Values values;
  for (const Value& input : inputs) values.push_back(expansion_of(input, default_allocator()));
  return values;
}

}  // namespace jagbench

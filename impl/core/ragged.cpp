#include "impl/core/ragged.h"

#include "impl/core/error.h"

namespace jagbench {

Ragged Ragged::list(std::vector<Tensor> items, const Allocator& allocator) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (!items[i].defined()) refuse("item {} is undefined", i);
    if (items[i].dtype() != items[0].dtype()) {
      refuse("item {} is {} but item 0 is {}", i, name_of(items[i].dtype()),
             name_of(items[0].dtype()));
    }
    if (items[i].rank() != items[0].rank()) {
      refuse("item {} has {} dims but item 0 has {}", i, items[i].rank(), items[0].rank());
    }
  }
  Ragged batch;
  if (!items.empty()) batch.dtype_ = items[0].dtype();
  auto counted = allocator.account(static_cast<int64_t>(items.size() * sizeof(Tensor)));
  batch.table_ = std::make_shared<const Table>(Table{std::move(items), std::move(counted)});
  return batch;
}

Ragged Ragged::packed(Tensor values, Tensor offsets) {
  if (values.rank() == 0) refuse("packed values need at least one dim");
  if (offsets.dtype() != DType::i64 || offsets.rank() != 1 || offsets.elements() == 0 ||
      !offsets.is_contiguous()) {
    refuse("offsets must be a contiguous i64 vector of at least one entry, got {} {}",
           name_of(offsets.dtype()), to_string(offsets.shape()));
  }
  const std::span starts(offsets.data_as<const int64_t>(), static_cast<size_t>(offsets.elements()));
  if (starts.front() < 0) refuse("offset 0 is negative: {}", starts.front());
  for (size_t i = 1; i < starts.size(); ++i) {
    if (starts[i] < starts[i - 1]) {
      refuse("offset {} falls from {} to {}", i, starts[i - 1], starts[i]);
    }
  }
  if (starts.back() > values.shape()[0]) {
    refuse("offset {} is {}, past the {} rows of the values", starts.size() - 1, starts.back(),
           values.shape()[0]);
  }
  Ragged batch;
  batch.dtype_ = values.dtype();
  batch.values_ = std::move(values);
  batch.offsets_ = std::move(offsets);
  return batch;
}

int64_t Ragged::size() const {
  return is_packed() ? offsets_.shape()[0] - 1 : std::ssize(members());
}

Tensor Ragged::item(int64_t index) const {
  if (index < 0 || index >= size()) refuse("there is no item {} in a batch of {}", index, size());
  if (!is_packed()) return members()[static_cast<size_t>(index)];
  const auto* starts = offsets_.data_as<const int64_t>();
  return values_.narrow(0, starts[index], starts[index + 1] - starts[index]);
}

Ragged Ragged::unbind(const Allocator& allocator) const {
  if (!is_packed()) return *this;
  std::vector<Tensor> items;
  items.reserve(static_cast<size_t>(size()));
  for (int64_t i = 0; i < size(); ++i) items.push_back(item(i));
  return list(std::move(items), allocator);
}

std::span<const Tensor> Ragged::members() const {
  return table_ ? std::span(table_->items) : std::span<const Tensor>();
}

}  // namespace jagbench

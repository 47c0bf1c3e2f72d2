#pragma once

#include "impl/backends/backend.h"
#include "impl/kernels/cpu/gather.h"

// The copies into and out of a strategy's layout, on whichever device the context has.
namespace jagbench {

/// `batch` with `change` applied to each item and its number.
template <class Change>
Ragged with_items(const Ragged& batch, const Allocator& allocator, const Change& change) {
  std::vector<Tensor> items;
  items.reserve(static_cast<size_t>(batch.size()));
  for (int64_t i = 0; i < batch.size(); ++i) items.push_back(change(batch.item(i), i));
  return Ragged::list(std::move(items), allocator);
}

/// The running totals of `lengths` from 0, on the host.
Tensor offsets_of(const Lengths& lengths, const Allocator& allocator);

/// Copies items of `batch` into `target`, which is laid out for `operand`, and writes the padding.
/// Does nothing in a dry run.
void gather(const Operand& operand, const Ragged& batch, const Segments& target,
            const cpu::Sources& sources, const Context& context);

/// Writes `mask`, which is (segments, rows): 1 for each row that `operand` has in that member.
void write_mask(const Tensor& mask, const Operand& operand, const Launch& members);

/// Copies each item of `from` to `to`, unless it is the same memory in both.
void copy_items(const Ragged& from, const Ragged& to, const Threads& threads);

}  // namespace jagbench

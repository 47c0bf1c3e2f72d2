#include "impl/core/copies.h"

#include <unordered_set>

#include "impl/core/card_memory.h"
#include "impl/core/error.h"
#include "impl/core/overlap.h"
#include "impl/core/transfers.h"

namespace jagbench {
namespace {

/// `counted`, if its memory is where it is wanted.
Allocator allocator_on(Device device, std::optional<Device> pinned_for, const Allocator& counted) {
  if (device == Device::meta) return Allocator({.dry_run = true});
  const AllocatorOptions& has = counted.options();
  if (!is_gpu(device) && !pinned_for)
    return has.gpu == nullptr || has.pinned ? counted : default_allocator();
  const AllocatorOptions wanted{.gpu = &card_memory(pinned_for.value_or(device)),
                                .pinned = pinned_for.has_value()};
  return has.gpu == wanted.gpu && has.pinned == wanted.pinned ? counted : Allocator(wanted);
}

/// Where new elements go. Tables and offsets stay with `allocator`, since they are always real.
struct Target {
  DType dtype;
  const Allocator& allocator;
  Allocator elements;

  Target(DType type, Device device, const Allocator& counted,
         std::optional<Device> pinned_for = std::nullopt)
      : dtype(type), allocator(counted), elements(allocator_on(device, pinned_for, counted)) {}
};

Ragged empty_packed(const Ragged& batch, const Target& target) {
  const int dim = batch.ragged_dim() - 1;
  std::vector<int64_t> offsets{0};
  for (int64_t i = 0; i < batch.size(); ++i)
    offsets.push_back(checked_sum(offsets.back(), batch.item(i).shape()[dim]));
  Dims shape = batch.item(0).shape();
  shape[dim] = offsets.back();
  return Ragged::packed(Tensor::empty(shape, target.dtype, target.elements),
                        Tensor::index(offsets, target.allocator), {}, batch.ragged_dim());
}

Ragged empty_end_to_end(const Ragged& batch, const Target& target) {
  int64_t total = 0;
  for (const Tensor& member : batch.members()) total = checked_sum(total, member.elements());
  const Tensor flat = Tensor::empty({total}, target.dtype, target.elements);
  std::vector<Tensor> items;
  int64_t start = 0;
  for (const Tensor& member : batch.members()) {
    items.push_back(flat.narrow(0, start, member.elements()).reshape(member.shape()));
    start += member.elements();
  }
  return Ragged::list(std::move(items), target.allocator, batch.ragged_dim());
}

Ragged empty_preserved(const Ragged& batch, const Target& target) {
  const auto like = [&](const Tensor& tensor) {
    return Tensor::empty_ordered(tensor.shape(), target.dtype, tensor, target.elements);
  };
  if (batch.is_packed()) {
    return Ragged::packed(like(batch.values()), batch.offsets(), batch.lengths(),
                          batch.ragged_dim());
  }
  if (batch.size() == 0) return batch;
  if (batch.is_contiguous()) return empty_end_to_end(batch, target);
  std::vector<Tensor> items;
  for (const Tensor& member : batch.members()) items.push_back(like(member));
  return Ragged::list(std::move(items), target.allocator, batch.ragged_dim());
}

Ragged filled_from(const Ragged& batch, Ragged fresh) {
  for (int64_t i = 0; i < batch.size(); ++i) copy(batch.item(i), fresh.item(i));
  return fresh;
}

/// To or from a GPU, where each copy costs microseconds: packed rows go in one, holes and all.
Ragged moved_from(const Ragged& batch, Ragged fresh, bool non_blocking) {
  for (size_t i = 0; i < batch.members().size(); ++i)
    transfer(batch.members()[i], fresh.members()[i], non_blocking);
  if (!batch.is_packed()) return fresh;
  const auto* offsets = batch.offsets().data_as<const int64_t>();
  const auto used = [&](const Ragged& side) {
    return side.values().narrow(batch.ragged_dim() - 1, offsets[0],
                                offsets[batch.size()] - offsets[0]);
  };
  transfer(used(batch), used(fresh), non_blocking);
  return fresh;
}

}  // namespace

Ragged empty_like(const Ragged& batch, MemoryFormat format, const Allocator& allocator) {
  const Target target(batch.dtype(), batch.device(), allocator);
  if (format == MemoryFormat::preserve) return empty_preserved(batch, target);
  if (batch.size() == 0) return batch.unbind(allocator);
  const bool one_ragged_dim = std::ranges::count(batch.shape(), Ragged::kRagged) == 1;
  return one_ragged_dim ? empty_packed(batch, target) : empty_end_to_end(batch, target);
}

Ragged clone(const Ragged& batch, MemoryFormat format, const Allocator& allocator) {
  return filled_from(batch, empty_like(batch, format, allocator));
}

Ragged contiguous(const Ragged& batch, const Allocator& allocator) {
  return batch.is_contiguous() ? batch : clone(batch, MemoryFormat::contiguous, allocator);
}

Ragged to(const Ragged& batch, const ToOptions& options, const Allocator& allocator) {
  const DType dtype = options.dtype.value_or(batch.dtype());
  const Device device = options.device.value_or(batch.device());
  if (options.pinned_for && device != Device::cpu)
    refuse("to: memory on {} cannot be pinned", name_of(device));
  if (!options.copy && !options.pinned_for && dtype == batch.dtype() && device == batch.device())
    return batch;
  if (dtype != batch.dtype() && !is_float(dtype)) {
    refuse("to: {} cannot become {}; only float types can be made", name_of(batch.dtype()),
           name_of(dtype));
  }
  const Target target(dtype, device, allocator, options.pinned_for);
  if (batch.is_packed() || batch.size() > 0) {
    Ragged fresh = empty_preserved(batch, target);
    const bool moves = (is_gpu(device) || is_gpu(batch.device())) && device != Device::meta &&
                       batch.device() != Device::meta;
    return moves ? moved_from(batch, std::move(fresh), options.non_blocking)
                 : filled_from(batch, std::move(fresh));
  }
  // A list of no items has no tensor to carry a dtype or a device.
  return Ragged::packed(Tensor::empty({0}, dtype, target.elements),
                        Tensor::index(std::vector<int64_t>{0}, allocator));
}

void copy(const Ragged& from, const Ragged& to) {
  if (from.size() != to.size())
    refuse("copy: {} does not match {}", shape_text(from), shape_text(to));
  const Ragged targets = to.unbind();
  std::unordered_set<const Storage*> written;
  for (int64_t i = 0; i < to.size(); ++i) {
    if (from.item(i).shape() != to.item(i).shape()) {
      refuse("copy: item {} is {} but must be {}", i, to_string(from.item(i).shape()),
             to_string(to.item(i).shape()));
    }
    written.insert(&to.item(i).storage());
  }
  require_no_overlap(targets.members());
  // Writing one item must not change a later one's source.
  bool aliased = false;
  for (int64_t i = 0; i < from.size(); ++i)
    aliased = aliased || written.contains(&from.item(i).storage());
  filled_from(aliased ? clone(from) : from, targets);
}

}  // namespace jagbench

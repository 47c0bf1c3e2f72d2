#include "impl/backends/item_copies.h"

#include <numeric>

#include "impl/kernels/gpu.h"

namespace jagbench {
namespace {

Gpu* gpu_holding(const Tensor& tensor) { return static_cast<Gpu*>(tensor.storage().gpu()); }

void write_padding_index(const Operand& operand, const Segments& segments, const Launch& members) {
  for (int64_t i = 0; i < segments.count; ++i) {
    std::fill(segments.data<int64_t>(i, operand.rows_of(members.item(i))),
              segments.data<int64_t>(i, segments.rows(i)), *operand.padding_index);
  }
}

}  // namespace

Tensor offsets_of(const Lengths& lengths, const Allocator& allocator) {
  Tensor offsets = Tensor::empty({lengths.size() + 1}, DType::i64, allocator, Purpose::index);
  auto* totals = offsets.data_as<int64_t>();
  totals[0] = 0;
  std::partial_sum(lengths.values().begin(), lengths.values().end(), totals + 1);
  return offsets;
}

void gather(const Operand& operand, const Ragged& batch, const Segments& target,
            const cpu::Sources& sources, const Context& context) {
  if (context.allocator.options().dry_run) return;
  if (Gpu* gpu = gpu_of(context.allocator)) {
    std::vector<Tensor> items;
    items.reserve(static_cast<size_t>(target.count));
    for (int64_t i = 0; i < target.count; ++i)
      items.push_back(batch.item(sources.launch.item(i) - sources.first_item));
    const uint64_t bytes = static_cast<uint8_t>(context.padding_byte) * (UINT64_MAX / 255);
    return gpu->gather(items, target, operand.padding_index ? *operand.padding_index : bytes);
  }
  const bool padded = target.offsets == nullptr || target.total_rows() > operand.lengths.total();
  const auto copy_in =
      target.offsets == nullptr && operand.planar ? cpu::gather_planes : cpu::gather_items;
  copy_in(batch, target, sources, context.padding_byte, context.threads);
  if (padded && operand.padding_index) write_padding_index(operand, target, sources.launch);
}

void write_mask(const Tensor& mask, const Operand& operand, const Launch& members) {
  if (mask.device() == Device::meta) return;
  const int64_t count = mask.shape()[0];
  const int64_t longest = mask.shape()[1];
  if (Gpu* gpu = gpu_holding(mask)) {
    // A mask is a batch of ones, padded with zeros.
    const Tensor one = Tensor::empty({1}, DType::u8, Allocator({.gpu = gpu}));
    gpu->fill(one.data(), 1, 1);
    std::vector<Tensor> ones;
    ones.reserve(static_cast<size_t>(count));
    for (int64_t i = 0; i < count; ++i)
      ones.push_back(one.expand({operand.rows_of(members.item(i))}));
    return gpu->gather(
        ones, {.count = count, .row_bytes = 1, .base = mask.data(), .uniform_rows = longest}, 0);
  }
  for (int64_t i = 0; i < count; ++i) {
    const int64_t length = operand.rows_of(members.item(i));
    uint8_t* padding = std::fill_n(mask.data_as<uint8_t>() + i * longest, length, 1);
    std::fill_n(padding, longest - length, 0);
  }
}

void copy_items(const Ragged& from, const Ragged& to, const Threads& threads) {
  if (!is_gpu(to.device())) return cpu::copy_items(from, to, threads);
  std::vector<Tensor> sources;
  std::vector<Tensor> targets;
  for (int64_t i = 0; i < from.size(); ++i) {
    if (from.item(i).data() == to.item(i).data()) continue;
    sources.push_back(from.item(i));
    targets.push_back(to.item(i));
  }
  if (!targets.empty()) gpu_holding(targets.front())->copy_all(sources, targets);
}

}  // namespace jagbench

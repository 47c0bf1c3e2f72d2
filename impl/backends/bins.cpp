#include "impl/backends/bins.h"

#include <algorithm>
#include <numeric>

#include "impl/backends/item_copies.h"
#include "impl/kernels/gpu.h"

namespace jagbench {

Bins::Bins(const BinPacking& packing, Lengths lengths, const Context& context)
    : context_(context), lengths_(std::move(lengths)) {
  const int64_t items = lengths_.size();
  const auto bin_of = [&](int64_t item) {
    return static_cast<size_t>(packing.bin_of[static_cast<size_t>(item)]);
  };
  // A counting sort by bin.
  std::vector<int64_t> next_slot(static_cast<size_t>(packing.bins));
  std::vector<int64_t> used(next_slot.size());
  for (int64_t item = 0; item < items; ++item) {
    ++next_slot[bin_of(item)];
    used[bin_of(item)] += lengths_[item];
  }
  real_rows_ = Lengths(used);
  std::exclusive_scan(next_slot.begin(), next_slot.end(), next_slot.begin(), int64_t{0});
  std::ranges::fill(used, 0);

  const auto index = [&](int64_t size) {
    return Tensor::empty({size}, DType::i64, context_.allocator, Purpose::index);
  };
  first_rows_ = index(items);
  order_ = index(items);
  slot_offsets_ = index(items + 1);
  auto* offsets = slot_offsets_.data_as<int64_t>();
  const int64_t width = real_rows_.longest();
  offsets[items] = checked_product(packing.bins, width);
  for (int64_t item = 0; item < items; ++item) {
    const size_t bin = bin_of(item);
    const int64_t slot = next_slot[bin]++;
    order_.data_as<int64_t>()[slot] = item;
    offsets[slot] = first_rows_.data_as<int64_t>()[item] =
        static_cast<int64_t>(bin) * width + used[bin];
    used[bin] += lengths_[item];
  }
  slots_ = {.count = items, .offsets = offsets, .gpu_offsets = on_gpu(slot_offsets_)};
}

void Bins::describe_bins(bool with_mask, bool with_block_mask) {
  if (with_mask) {
    mask_ = Tensor::empty({real_rows_.size(), real_rows_.longest()}, DType::u8, context_.allocator,
                          Purpose::workspace);
    write_mask(mask_, {.name = "bins", .shape = {}, .lengths = real_rows_}, {});
  }
  if (with_block_mask) block_mask_ = block_mask_over(*this);
  segments_ = {.count = real_rows_.size(),
               .uniform_rows = real_rows_.longest(),
               .mask = mask_.data_as<const uint8_t>(),
               .blocks = block_mask_.data_as<const RowSpan>()};
}

void Bins::describe_items() {
  item_offsets_ = offsets_of(lengths_, context_.allocator);
  segments_ = {.count = lengths_.size(),
               .first_rows = first_rows_.data_as<const int64_t>(),
               .offsets = item_offsets_.data_as<const int64_t>(),
               .gpu_offsets = on_gpu(item_offsets_),
               .gpu_first_rows = on_gpu(first_rows_)};
}

Tensor Bins::block_mask_over(const Bins& keys) const {
  const Dims shape{rows(), int64_t{sizeof(RowSpan)}};
  Tensor mask = Tensor::empty(shape, DType::u8, context_.allocator, Purpose::workspace);
  if (mask.device() == Device::meta || mask.elements() == 0) return mask;
  const Tensor on_host = is_gpu(mask.device()) ? Tensor::empty(shape, DType::u8) : mask;
  for (int64_t slot = 0; slot < slots_.count; ++slot) {
    const int64_t item = order_.data_as<const int64_t>()[slot];
    const int64_t bin = first_row(item) / real_rows_.longest();
    const int64_t first_key = keys.first_row(item) - bin * keys.real_rows_.longest();
    const RowSpan block{static_cast<int32_t>(first_key),
                        static_cast<int32_t>(first_key + keys.lengths_[item])};
    RowSpan* padding =
        std::fill_n(on_host.data_as<RowSpan>() + first_row(item), lengths_[item], block);
    std::fill_n(padding, slots_.rows(slot) - lengths_[item], RowSpan{});
  }
  if (is_gpu(mask.device())) copy(on_host, mask);
  return mask;
}

void Bins::copy_in(const Operand& operand, const Ragged& batch, const Tensor& bins) const {
  Segments target = slots_;
  target.base = bins.data();
  target.row_bytes = operand.row_bytes();
  gather(operand, batch, target, {{.operands = {}, .items = order_.data_as<const int64_t>()}},
         context_);
}

Ragged Bins::items_in(const Tensor& bins) const {
  std::vector<Tensor> items;
  items.reserve(lengths_.values().size());
  for (int64_t item = 0; item < lengths_.size(); ++item)
    items.push_back(bins.narrow(0, first_row(item), lengths_[item]));
  return Ragged::list(std::move(items), context_.allocator);
}

const int64_t* Bins::on_gpu(const Tensor& index) {
  if (gpu_of(context_.allocator) == nullptr) return nullptr;
  return gpu_indices_.emplace_back(contiguous_copy(index, context_.allocator, Purpose::workspace))
      .data_as<const int64_t>();
}

}  // namespace jagbench

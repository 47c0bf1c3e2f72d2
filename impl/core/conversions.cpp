#include "impl/core/conversions.h"

#include <numeric>

#include "impl/core/copies.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

/// The number of an item's dims up to its last ragged one.
int leading_ragged_dims(const char* action, const Ragged& batch) {
  if (batch.ragged_dim() != 1 || batch.dim() == 1)
    refuse("{}: {} is not ragged in dim 1", action, shape_text(batch));
  const std::vector<int64_t> shape = batch.shape();
  const auto last = std::find(shape.rbegin(), shape.rend(), Ragged::kRagged);
  return std::max(1, static_cast<int>(shape.rend() - last) - 1);
}

void require_one_ragged_dim(const char* action, const Ragged& batch) {
  if (leading_ragged_dims(action, batch) > 1)
    refuse("{}: {} has several ragged dims", action, shape_text(batch));
}

/// The largest size of each of an item's dims.
Dims largest_item(const Ragged& batch) {
  Dims largest = batch.is_packed()  ? batch.values().shape()
                 : batch.size() > 0 ? batch.item(0).shape()
                                    : Dims{0};
  largest[0] = 0;
  for (int64_t i = 0; i < batch.size(); ++i) {
    const Dims shape = batch.item(i).shape();
    for (int dim = 0; dim < shape.rank(); ++dim) largest[dim] = std::max(largest[dim], shape[dim]);
  }
  return largest;
}

void fill(const Tensor& tensor, double value) {
  const Tensor one = Tensor::of({}, tensor.dtype(), std::vector{value});
  Dims no_strides = tensor.shape();
  for (int dim = 0; dim < tensor.rank(); ++dim) no_strides[dim] = 0;
  copy(one.as_strided(tensor.shape(), no_strides), tensor);
}

/// The box of `sizes` at the origin of `tensor`'s first dims.
Tensor corner(Tensor tensor, const Dims& sizes) {
  for (int dim = 0; dim < sizes.rank(); ++dim) tensor = tensor.narrow(dim, 0, sizes[dim]);
  return tensor;
}

int64_t count_marked(const Tensor& mask) {
  return mask.elements() - std::ranges::count(mask.to_doubles(), 0.0);
}

Ragged from_boxes(const Padded& padded, const Allocator& allocator) {
  std::vector<Tensor> items;
  for (int64_t i = 0; i < padded.mask.shape()[0]; ++i) {
    const Tensor mask = padded.mask.select(0, i);
    Dims box = mask.shape();
    for (int dim = 0; dim < mask.rank(); ++dim) {
      while (box[dim] > 0 && count_marked(mask.select(dim, box[dim] - 1)) == 0) --box[dim];
    }
    if (count_marked(mask) != box.product())
      refuse("from_padded: the mask of item {} is not a box at the origin", i);
    items.push_back(corner(padded.values.select(0, i), box));
  }
  return clone(Ragged::list(std::move(items)), MemoryFormat::contiguous, allocator);
}

Ragged empty_packed(const std::vector<int64_t>& lengths, const Dims& row, DType dtype,
                    const Allocator& allocator) {
  std::vector<int64_t> offsets{0};
  std::partial_sum(lengths.begin(), lengths.end(), std::back_inserter(offsets));
  return Ragged::packed(Tensor::empty(row.with_front(offsets.back()), dtype, allocator),
                        Tensor::index(offsets, allocator));
}

/// Calls `visit(row of the batch, row of the sequence)` for every row.
template <class Visit>
void for_each_step_row(const Ragged& batch, const TimeMajor& sequence, const Visit& visit) {
  int64_t row = 0;
  for (size_t step = 0; step < sequence.step_sizes.size(); ++step) {
    for (int64_t place = 0; place < sequence.step_sizes[step]; ++place) {
      const Tensor item = batch.item(sequence.order[static_cast<size_t>(place)]);
      visit(item.select(0, static_cast<int64_t>(step)), sequence.values.select(0, row++));
    }
  }
}

}  // namespace

Ragged to_packed(const Ragged& batch, const Allocator& allocator) {
  require_one_ragged_dim("to_packed", batch);
  if (batch.is_packed() && !batch.lengths().defined()) return batch;
  if (batch.size() == 0)
    return empty_packed({}, largest_item(batch).without(0), batch.dtype(), allocator);
  return clone(batch, MemoryFormat::contiguous, allocator);
}

Padded to_padded(const Ragged& batch, double padding, const Allocator& allocator) {
  const int masked_dims = leading_ragged_dims("to_padded", batch);
  if (!can_hold(batch.dtype(), padding))
    refuse("to_padded: {} cannot hold {}", name_of(batch.dtype()), padding);
  const Dims shape = largest_item(batch).with_front(batch.size());
  Padded padded{
      Tensor::empty(shape, batch.dtype(), allocator, Purpose::padding),
      Tensor::empty(shape.slice(0, 1 + masked_dims), DType::u8, allocator, Purpose::workspace)};
  fill(padded.values, padding);
  fill(padded.mask, 0);
  for (int64_t i = 0; i < batch.size(); ++i) {
    const Tensor item = batch.item(i);
    copy(item, corner(padded.values.select(0, i), item.shape()));
    fill(corner(padded.mask.select(0, i), item.shape().slice(0, masked_dims)), 1);
    padded.values.storage().claim(item.bytes());
  }
  return padded;
}

Ragged from_padded(const Padded& padded, const Allocator& allocator) {
  const Dims& shape = padded.values.shape();
  const int rank = padded.mask.rank();
  if (rank < 2 || rank > shape.rank() || padded.mask.shape() != shape.slice(0, rank)) {
    refuse("from_padded: the mask {} does not fit the values {}", to_string(padded.mask.shape()),
           to_string(shape));
  }
  if (rank > 2) return from_boxes(padded, allocator);
  std::vector<int64_t> lengths(static_cast<size_t>(shape[0]));
  for (size_t i = 0; i < lengths.size(); ++i)
    lengths[i] = count_marked(padded.mask.select(0, static_cast<int64_t>(i)));
  Ragged batch =
      empty_packed(lengths, shape.slice(2, shape.rank()), padded.values.dtype(), allocator);
  int64_t written = 0;
  for (int64_t i = 0; i < shape[0]; ++i) {
    const std::vector<double> marks = padded.mask.select(0, i).to_doubles();
    for (auto next = marks.begin(); next != marks.end();) {
      const auto first = std::find_if(next, marks.end(), [](double mark) { return mark != 0; });
      next = std::find(first, marks.end(), 0.0);
      copy(padded.values.select(0, i).narrow(0, first - marks.begin(), next - first),
           batch.values().narrow(0, written, next - first));
      written += next - first;
    }
  }
  return batch;
}

TimeMajor to_time_major(const Ragged& batch, const Allocator& allocator) {
  require_one_ragged_dim("to_time_major", batch);
  const Dims largest = largest_item(batch);
  TimeMajor sequence{{}, std::vector<int64_t>(static_cast<size_t>(largest[0])), {}};
  std::vector<int64_t> lengths;
  for (int64_t i = 0; i < batch.size(); ++i) {
    lengths.push_back(batch.item(i).shape()[0]);
    sequence.order.push_back(i);
    std::for_each_n(sequence.step_sizes.begin(), lengths.back(), [](int64_t& size) { ++size; });
  }
  std::ranges::stable_sort(sequence.order, std::greater(),
                           [&](int64_t item) { return lengths[static_cast<size_t>(item)]; });
  const int64_t rows = std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
  sequence.values = Tensor::empty(largest.without(0).with_front(rows), batch.dtype(), allocator);
  for_each_step_row(batch, sequence,
                    [](const Tensor& own, const Tensor& packed) { copy(own, packed); });
  return sequence;
}

Ragged from_time_major(const TimeMajor& sequence, const Allocator& allocator) {
  std::vector<int64_t> sorted = sequence.order;
  std::ranges::sort(sorted);
  for (size_t i = 0; i < sorted.size(); ++i) {
    if (sorted[i] != static_cast<int64_t>(i))
      refuse("from_time_major: the order is not a permutation of 0 to {}", sorted.size() - 1);
  }
  std::vector<int64_t> lengths(sorted.size());
  int64_t most = std::ssize(sorted);
  int64_t rows = 0;
  for (const int64_t size : sequence.step_sizes) {
    if (size < 1 || size > most)
      refuse("from_time_major: a step of {} items cannot follow {}", size, most);
    std::for_each_n(sequence.order.begin(), size,
                    [&](int64_t item) { ++lengths[static_cast<size_t>(item)]; });
    most = size;
    rows += size;
  }
  if (sequence.values.rank() == 0 || sequence.values.shape()[0] != rows) {
    refuse("from_time_major: the steps have {} rows, but the values are {}", rows,
           to_string(sequence.values.shape()));
  }
  Ragged batch =
      empty_packed(lengths, sequence.values.shape().without(0), sequence.values.dtype(), allocator);
  for_each_step_row(batch, sequence,
                    [](const Tensor& own, const Tensor& packed) { copy(packed, own); });
  return batch;
}

}  // namespace jagbench

#include "impl/core/tensor.h"

#include <cstring>

#include "impl/core/error.h"
#include "impl/core/strided_runs.h"

namespace jagbench {
namespace {

template <class Word>
void copy_run(const Run& run, const Tensor& from, const Tensor& to) {
  const std::byte* source = from.data() + run.first_start * int64_t{sizeof(Word)};
  std::byte* target = to.data() + run.second_start * int64_t{sizeof(Word)};
  if (run.first_step == 1 && run.second_step == 1) {
    std::memcpy(target, source, static_cast<size_t>(run.count) * sizeof(Word));
    return;
  }
  for (int64_t i = 0; i < run.count; ++i) {
    std::memcpy(target + i * run.second_step * int64_t{sizeof(Word)},
                source + i * run.first_step * int64_t{sizeof(Word)}, sizeof(Word));
  }
}

}  // namespace

Tensor Tensor::empty(const Dims& shape, DType dtype, const Allocator& allocator, Purpose purpose) {
  Tensor tensor;
  tensor.storage_ = allocator.allocate(checked_product(shape.product(), size_of(dtype)), purpose);
  tensor.data_ = tensor.storage_->data();
  tensor.shape_ = shape;
  tensor.strides_ = shape.contiguous_strides();
  tensor.dtype_ = dtype;
  return tensor;
}

Tensor Tensor::of(const Dims& shape, DType dtype, std::span<const double> values,
                  const Allocator& allocator) {
  Tensor tensor = empty(shape, dtype, allocator);
  tensor.assign(values);
  return tensor;
}

Tensor Tensor::index(std::span<const int64_t> values, const Allocator& allocator) {
  Tensor tensor = empty({std::ssize(values)}, DType::i64, allocator, Purpose::index);
  std::ranges::copy(values, tensor.data_as<int64_t>());
  return tensor;
}

bool Tensor::is_contiguous() const {
  int64_t expected = 1;
  bool dense = true;
  for (int dim = rank() - 1; dim >= 0; --dim) {
    dense = dense && (shape_[dim] == 1 || strides_[dim] == expected);
    expected *= shape_[dim];
  }
  return dense || expected == 0;
}

Tensor Tensor::narrow(int dim, int64_t start, int64_t length) const {
  if (dim < 0 || dim >= rank() || start < 0 || length < 0 || length > shape_[dim] - start) {
    refuse("narrow: {} entries from {} along dim {} do not fit the shape {}", length, start, dim,
           to_string(shape_));
  }
  Tensor view = *this;
  view.shape_[dim] = length;
  // An empty view may start past the storage's end, where not even a pointer may go.
  if (std::ranges::find(view.shape_, 0) == view.shape_.end()) {
    view.data_ += start * strides_[dim] * size_of(dtype_);
  }
  return view;
}

Tensor Tensor::reshape(const Dims& shape) const {
  if (!is_contiguous() || shape.product() != elements()) {
    refuse("reshape: cannot view {} with strides {} as {}", to_string(shape_), to_string(strides_),
           to_string(shape));
  }
  Tensor view = *this;
  view.shape_ = shape;
  view.strides_ = shape.contiguous_strides();
  return view;
}

std::vector<double> Tensor::to_doubles() const {
  std::vector<double> values(static_cast<size_t>(elements()));
  for_each_run(shape_, strides_, shape_.contiguous_strides(), [&](const Run& run) {
    read_elements(dtype_, data_ + run.first_start * size_of(dtype_), run.first_step, run.count,
                  values.data() + run.second_start);
  });
  return values;
}

void Tensor::assign(std::span<const double> values) const {
  if (std::ssize(values) != elements()) {
    refuse("{} values do not fill the shape {}", values.size(), to_string(shape_));
  }
  for_each_run(shape_, strides_, shape_.contiguous_strides(), [&](const Run& run) {
    write_elements(values.data() + run.second_start, run.count, dtype_,
                   data_ + run.first_start * size_of(dtype_), run.first_step);
  });
}

void copy(const Tensor& from, const Tensor& to) {
  if (from.shape() != to.shape() || from.dtype() != to.dtype()) {
    refuse("copy: {} {} does not match {} {}", name_of(from.dtype()), to_string(from.shape()),
           name_of(to.dtype()), to_string(to.shape()));
  }
  if (!to.storage().backed()) return;
  for_each_run(from.shape(), from.strides(), to.strides(), [&](const Run& run) {
    switch (size_of(from.dtype())) {
      case 8: return copy_run<uint64_t>(run, from, to);
      case 4: return copy_run<uint32_t>(run, from, to);
      case 2: return copy_run<uint16_t>(run, from, to);
      default: return copy_run<uint8_t>(run, from, to);
    }
  });
}

bool same_bits(const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape() || a.dtype() != b.dtype()) return false;
  const int64_t size = size_of(a.dtype());
  bool same = true;
  for_each_run(a.shape(), a.strides(), b.strides(), [&](const Run& run) {
    const int64_t together = run.first_step == 1 && run.second_step == 1 ? run.count : 1;
    for (int64_t i = 0; same && i < run.count; i += together) {
      same = std::memcmp(a.data() + (run.first_start + i * run.first_step) * size,
                         b.data() + (run.second_start + i * run.second_step) * size,
                         static_cast<size_t>(together * size)) == 0;
    }
  });
  return same;
}

Tensor contiguous_copy(const Tensor& tensor, const Allocator& allocator) {
  Tensor result = Tensor::empty(tensor.shape(), tensor.dtype(), allocator);
  copy(tensor, result);
  return result;
}

}  // namespace jagbench

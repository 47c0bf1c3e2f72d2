#include "impl/core/tensor.h"

#include <cstring>

#include "impl/core/card_memory.h"
#include "impl/core/error.h"
#include "impl/core/overlap.h"
#include "impl/core/strided_runs.h"
#include "impl/core/transfers.h"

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

void convert_run(const Run& run, const Tensor& from, const Tensor& to) {
  std::array<double, 256> wide{};
  for (int64_t done = 0; done < run.count; done += std::ssize(wide)) {
    const int64_t count = std::min(std::ssize(wide), run.count - done);
    read_elements(from.dtype(),
                  from.data() + (run.first_start + done * run.first_step) * size_of(from.dtype()),
                  run.first_step, count, wide.data());
    write_elements(wide.data(), count, to.dtype(),
                   to.data() + (run.second_start + done * run.second_step) * size_of(to.dtype()),
                   run.second_step);
  }
}

void require_elements(const Tensor& tensor) {
  if (tensor.device() == Device::meta) refuse("a tensor on the meta device has no elements");
}

void require_dim(const char* action, const Tensor& tensor, int dim) {
  if (dim < 0 || dim >= tensor.rank())
    refuse("{}: the shape {} has no dim {}", action, to_string(tensor.shape()), dim);
}

/// Strides without gaps for `shape`, its dims nested as they are by `strides`.
Dims dense_strides(const Dims& shape, const Dims& strides) {
  const Dims order = dims_by_stride(strides);
  Dims dense = shape;
  int64_t stride = 1;
  for (const int64_t dim : order) {
    dense[static_cast<int>(dim)] = stride;
    stride *= std::max<int64_t>(shape[static_cast<int>(dim)], 1);
  }
  return dense;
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

Tensor Tensor::empty_ordered(const Dims& shape, DType dtype, const Tensor& like,
                             const Allocator& allocator, Purpose purpose) {
  Tensor tensor = empty(shape, dtype, allocator, purpose);
  if (!like.is_contiguous() && std::ranges::count(like.strides_, 0) == 0) {
    tensor.strides_ = dense_strides(shape, like.strides_);
  }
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

Tensor Tensor::over(std::shared_ptr<Storage> storage, DType dtype) {
  Tensor tensor;
  tensor.data_ = storage->data();
  tensor.shape_ = {storage->bytes() / size_of(dtype)};
  tensor.strides_ = {1};
  tensor.dtype_ = dtype;
  tensor.storage_ = std::move(storage);
  return tensor;
}

Tensor Tensor::within(std::shared_ptr<Storage> storage) const {
  Tensor view = *this;
  view.data_ = storage->data() + (data_ - storage_->data());
  view.storage_ = std::move(storage);
  return view;
}

Device Tensor::device() const {
  if (!storage_->backed()) return Device::meta;
  return storage_->gpu() != nullptr ? storage_->gpu()->device() : Device::cpu;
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

bool Tensor::is_dense() const {
  return is_contiguous() || same_strides(shape_, strides_, dense_strides(shape_, strides_));
}

Tensor Tensor::select(int dim, int64_t index) const {
  Tensor view = narrow(dim, index, 1);
  view.shape_ = shape_.without(dim);
  view.strides_ = strides_.without(dim);
  return view;
}

Tensor Tensor::transpose(int first, int second) const {
  for (const int dim : {first, second}) require_dim("transpose", *this, dim);
  Tensor view = *this;
  std::swap(view.shape_[first], view.shape_[second]);
  std::swap(view.strides_[first], view.strides_[second]);
  return view;
}

Tensor Tensor::expand(const Dims& shape) const {
  Dims strides = strides_;
  for (int dim = 0; dim < std::max(rank(), shape.rank()); ++dim) {
    if (shape.rank() != rank() || (shape[dim] != shape_[dim] && shape_[dim] != 1)) {
      refuse("expand: {} cannot become {}", to_string(shape_), to_string(shape));
    }
    if (shape[dim] != shape_[dim]) strides[dim] = 0;
  }
  return as_strided(shape, strides);
}

Tensor Tensor::as_strided(const Dims& shape, const Dims& strides) const {
  const bool none = checked_product(shape.product(), size_of(dtype_)) == 0;
  bool valid = shape.rank() == strides.rank();
  int64_t last = 0;
  for (int dim = 0; valid && dim < shape.rank(); ++dim) {
    valid = strides[dim] >= 0;
    if (!none) last = checked_sum(last, checked_product(shape[dim] - 1, strides[dim]));
  }
  const int64_t room = (storage_->bytes() - (data_ - storage_->data())) / size_of(dtype_);
  if (!valid || (!none && last >= room)) {
    refuse("as_strided: the shape {} with strides {} does not fit the storage", to_string(shape),
           to_string(strides));
  }
  Tensor view = *this;
  view.shape_ = shape;
  view.strides_ = strides;
  return view;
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
  require_elements(*this);
  if (is_gpu(device())) return contiguous_copy(*this).to_doubles();
  std::vector<double> values(static_cast<size_t>(elements()));
  for_each_run(shape_, strides_, shape_.contiguous_strides(), [&](const Run& run) {
    read_elements(dtype_, data_ + run.first_start * size_of(dtype_), run.first_step, run.count,
                  values.data() + run.second_start);
  });
  return values;
}

void Tensor::assign(std::span<const double> values) const {
  require_elements(*this);
  if (is_gpu(device())) return copy(of(shape_, dtype_, values), *this);
  require_no_overlap({this, 1});
  if (std::ssize(values) != elements()) {
    refuse("{} values do not fill the shape {}", values.size(), to_string(shape_));
  }
  for_each_run(shape_, strides_, shape_.contiguous_strides(), [&](const Run& run) {
    write_elements(values.data() + run.second_start, run.count, dtype_,
                   data_ + run.first_start * size_of(dtype_), run.first_step);
  });
}

void copy(const Tensor& from, const Tensor& to) {
  const bool converts = from.dtype() != to.dtype();
  if (from.shape() != to.shape() || (converts && !is_float(to.dtype()))) {
    refuse("copy: {} {} does not match {} {}", name_of(from.dtype()), to_string(from.shape()),
           name_of(to.dtype()), to_string(to.shape()));
  }
  if (to.device() == Device::meta) return;
  require_elements(from);
  require_no_overlap({&to, 1});
  // Element by element, a copy onto its own source would read what it had just written.
  if (may_share_memory(from, to)) return copy(contiguous_copy(from), to);
  if (is_gpu(from.device()) || is_gpu(to.device())) return transfer(from, to);
  for_each_run(from.shape(), from.strides(), to.strides(), [&](const Run& run) {
    if (converts) return convert_run(run, from, to);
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

Tensor contiguous(const Tensor& tensor, const Allocator& allocator) {
  return tensor.is_contiguous() ? tensor : contiguous_copy(tensor, allocator);
}

Tensor contiguous_copy(const Tensor& tensor, const Allocator& allocator, Purpose purpose) {
  Tensor result = Tensor::empty(tensor.shape(), tensor.dtype(), allocator, purpose);
  copy(tensor, result);
  return result;
}

}  // namespace jagbench

#include "impl/core/transfers.h"

#include <unordered_map>

#include "impl/core/card_memory.h"

namespace jagbench {
namespace {

Tensor dense_like(const Tensor& tensor, GpuMemory* gpu) {
  return Tensor::empty_ordered(tensor.shape(), tensor.dtype(), tensor, Allocator({.gpu = gpu}));
}

/// The whole of a storage, as bytes.
Tensor bytes_of(const Tensor& tensor) { return Tensor::over(tensor.shared_storage()); }

/// Whether a copy for each item would cost less than bringing the padding along.
bool is_mostly_padding(const Value& value) {
  constexpr int64_t kBytesWorthACopy = int64_t{1} << 16;
  return value.is_ragged() &&
         value.tensor(0).storage().counted().padding > kBytesWorthACopy * value.tensor_count();
}

class Mirror {
 public:
  explicit Mirror(const Allocator& allocator) : allocator_(allocator) {}

  Tensor operator()(const Tensor& tensor) {
    std::shared_ptr<Storage>& twin = twins_[&tensor.storage()];
    if (twin == nullptr) {
      twin = allocator_.allocate_like(tensor.storage());
      copy(bytes_of(tensor), Tensor::over(twin));
    }
    return tensor.within(twin);
  }

  Ragged operator()(const Ragged& batch) {
    if (batch.is_packed()) {
      return Ragged::packed((*this)(batch.values()), batch.offsets(), batch.lengths(),
                            batch.ragged_dim());
    }
    if (batch.size() == 0) return batch;
    std::vector<Tensor> items;
    items.reserve(batch.members().size());
    for (const Tensor& member : batch.members()) items.push_back((*this)(member));
    return Ragged::list(std::move(items), allocator_, batch.ragged_dim());
  }

 private:
  const Allocator& allocator_;
  std::unordered_map<const Storage*, std::shared_ptr<Storage>> twins_;
};

}  // namespace

bool lie_alike(const Tensor& from, const Tensor& to) {
  return from.dtype() == to.dtype() && from.is_dense() &&
         same_strides(from.shape(), from.strides(), to.strides());
}

void transfer(const Tensor& from, const Tensor& to, bool non_blocking) {
  if (from.elements() == 0) return;
  GpuMemory* source = from.storage().gpu();
  GpuMemory* target = to.storage().gpu();
  if (source == target && from.dtype() == to.dtype()) return source->copy(from, to);
  if ((source == nullptr || target == nullptr) && lie_alike(from, to)) {
    GpuMemory& gpu = source != nullptr ? *source : *target;
    source != nullptr ? gpu.download(from.data(), to.data(), to.bytes())
                      : gpu.upload(from.data(), to.data(), to.bytes());
    if (!non_blocking && (from.storage().pinned() || to.storage().pinned())) gpu.synchronize();
    return;
  }
  // Gaps on a GPU are closed there, and the order and the dtype are changed on the host.
  const Tensor& on_gpu = source != nullptr ? from : to;
  const Tensor staged = dense_like(on_gpu, on_gpu.is_dense() ? nullptr : on_gpu.storage().gpu());
  copy(from, staged);
  copy(staged, to);
}

Values mirrored(const Values& values, const Allocator& allocator) {
  Mirror mirror(allocator);
  Values twins = values;
  for (Value& value : twins) std::visit([&](auto& data) { data = mirror(data); }, value.data);
  return twins;
}

Values on_host(const Values& values) {
  Values twins;
  for (const Value& value : values) {
    if (value.tensor_count() == 0 || !is_gpu(value.tensor(0).device())) {
      twins.push_back(value);
    } else if (is_mostly_padding(value)) {
      std::vector<Tensor> items;
      items.reserve(static_cast<size_t>(value.tensor_count()));
      for (int64_t i = 0; i < value.tensor_count(); ++i)
        items.push_back(contiguous_copy(value.tensor(i)));
      twins.push_back({value.name, Ragged::list(std::move(items), default_allocator(),
                                                value.ragged().ragged_dim())});
    } else {
      twins.push_back(mirrored({value}, default_allocator()).front());
    }
  }
  return twins;
}

}  // namespace jagbench

#pragma once

#include <array>
#include <memory>
#include <type_traits>
#include <vector>

#include "impl/core/half.h"
#include "impl/kernels/gpu.h"

// What the host's side of a kernel is put together from.
namespace jagbench::cuda {

const std::vector<OpKernels>& all_kernels();

/// Reduces all of each item's elements. `reduce` hands it the problems whose rows have one element.
KernelPtr reduce_flat(const KernelSetup& setup);
/// The kernel of `KernelSet::cub`.
KernelPtr reduce_with_cub(const KernelSetup& setup);

/// Calls `body(T{})` for the storage type T of f32, bf16 or f16.
template <class Body>
decltype(auto) with_float_type(DType dtype, const Body& body) {
  if (dtype == DType::bf16) return body(BFloat16{});
  if (dtype == DType::f16) return body(Float16{});
  return body(float{});
}

/// A kernel that is only `launch_it(launch)`, which is not called for a launch of no items.
template <class Launcher>
KernelPtr launching(Launcher launch_it) {
  class Launching final : public Kernel {
   public:
    explicit Launching(Launcher launcher) : launcher_(std::move(launcher)) {}
    void launch(const Launch& launch) override {
      const auto has_items = [](const Segments& segments) { return segments.count > 0; };
      if (std::any_of(launch.operands.begin(), launch.operands.end(), has_items)) launcher_(launch);
    }

   private:
    Launcher launcher_;
  };
  return std::make_unique<Launching>(std::move(launch_it));
}

/// Picks some of a launch's operands, by name.
template <size_t kCount>
class Operands {
 public:
  template <class... Names>
  explicit Operands(const KernelSetup& setup, Names... names)
      : positions_{setup.ragged(names)...} {}

  std::array<Segments, kCount> operator()(const Launch& launch) const {
    std::array<Segments, kCount> picked;
    for (size_t i = 0; i < kCount; ++i) picked[i] = launch.operands[positions_[i]];
    return picked;
  }

 private:
  std::array<size_t, kCount> positions_;
};

/// The elements in a row of a ragged operand.
inline int64_t width_of(const KernelSetup& setup, std::string_view name) {
  return setup.operand(name).shape.product();
}

/// Of a dense operand, which outlives the kernel. Null for one that was left out.
template <class T = std::byte>
T* data_of(const KernelSetup& setup, std::string_view name) {
  return setup.dense(name).data_as<T>();
}

inline Tensor workspace(const KernelSetup& setup, const Dims& shape, DType dtype) {
  return Tensor::empty(shape, dtype, setup.allocator, Purpose::workspace);
}

/// Does nothing in a dry run, or to a tensor that is undefined. It must be contiguous.
inline void set_to_zero(const Tensor& tensor) {
  if (tensor.defined() && tensor.storage().gpu() != nullptr)
    tensor.storage().gpu()->fill(tensor.data(), 0, tensor.bytes());
}

/// Workspace that holds `entries` from the start.
template <class Entry>
Tensor table_of(const std::vector<Entry>& entries, const Allocator& allocator) {
  Tensor table = Tensor::empty({std::ssize(entries), int64_t{sizeof(Entry)}}, DType::u8, allocator,
                               Purpose::workspace);
  if (GpuMemory* gpu = table.storage().gpu())
    gpu->upload(reinterpret_cast<const std::byte*>(entries.data()), table.data(), table.bytes());
  return table;
}

/// The widest access that a thread has.
inline constexpr int kPackBytes = 16;

inline bool starts_a_pack(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % kPackBytes == 0;
}

/// Whether every row begins and ends on a pack's boundary.
inline bool has_whole_packs(const Segments& rows) {
  return rows.row_bytes % kPackBytes == 0 &&
         (rows.starts != nullptr ? std::all_of(rows.starts, rows.starts + rows.count, starts_a_pack)
                                 : starts_a_pack(rows.base));
}

/// The items and the mask of `like`, with rows one after another from `base`.
inline Segments rows_like(const Segments& like, std::byte* base, int64_t row_bytes) {
  Segments rows = like;
  rows.base = base;
  rows.row_bytes = row_bytes;
  rows.starts = nullptr;
  rows.first_rows = rows.gpu_first_rows = nullptr;
  return rows;
}

}  // namespace jagbench::cuda

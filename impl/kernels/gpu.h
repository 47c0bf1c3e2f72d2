#pragma once

#include <functional>
#include <memory>
#include <string>

#include "impl/core/card_memory.h"
#include "impl/kernels/kernel.h"

namespace jagbench {

/// The pointers and offsets that fit beside a kernel's other arguments, in the 4 KB that any driver
/// takes.
inline constexpr int64_t kArgumentTableWords = 432;

struct GpuProperties {
  std::string name;
  std::string capability;  ///< As "9.0".
  std::string driver;      ///< The newest CUDA that it runs, as "13.0".
  int multiprocessors;
  int64_t memory_bytes;
  int64_t cache_bytes;  ///< Of L2.
};

/// Whose kernels a strategy launches.
enum class KernelSet : uint8_t { own, cub };

/// All that the rest of the program knows of CUDA. A module implements it.
class Gpu : public GpuMemory {
 public:
  virtual const GpuProperties& properties() const = 0;
  virtual int64_t free_bytes() = 0;
  /// The cudaStream_t that all work goes to.
  virtual void* stream() const = 0;

  /// The op must have that pass on a GPU; see `Op::on_gpu`.
  virtual std::unique_ptr<Kernel> make_kernel(const KernelSetup& setup, KernelSet set,
                                              bool backward) = 0;

  /// Copies `items`, which may be strided, one to each segment of `target`. What an item leaves of
  /// its segment is filled with `padding`, repeated. With a pitch the items are <H, W, ...>.
  virtual void gather(std::span<const Tensor> items, const Segments& target, uint64_t padding) = 0;
  /// Copies each of `from` to its like in `to`.
  virtual void copy_all(std::span<const Tensor> from, std::span<const Tensor> to) = 0;

  /// Kernels, library calls, copies and fills that have been put on the stream.
  virtual int64_t launches() const = 0;

  /// Records what `work` puts on the stream, without running it. The result launches it as one
  /// graph. `work` must not allocate or wait.
  virtual std::function<void()> capture(const std::function<void()>& work) = 0;
  /// The time on the GPU from before `work` to after it, gaps between launches included. Waits.
  virtual double device_nanoseconds(const std::function<void()>& work) = 0;
  /// Fills L2 with other data.
  virtual void flush_cache() = 0;
  /// The library's product of two square matrices, for the ceiling.
  virtual void multiply(const Tensor& left, const Tensor& right, const Tensor& product) = 0;
};

inline Gpu& gpu_of(Device device) { return static_cast<Gpu&>(card_memory(device)); }

/// Null for a device that is not a GPU.
inline Gpu* gpu_if_any(Device device) { return is_gpu(device) ? &gpu_of(device) : nullptr; }

/// Null for an allocator of host memory.
inline Gpu* gpu_of(const Allocator& allocator) {
  return static_cast<Gpu*>(allocator.options().pinned ? nullptr : allocator.options().gpu);
}

}  // namespace jagbench

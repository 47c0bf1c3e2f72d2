#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>

#include "impl/core/device.h"

namespace jagbench {

class Tensor;

/// A call to the GPU failed. Its context may be lost, so the process must not use the GPU again.
class DeviceFault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A GPU's memory. All work goes to one stream, in order, and only `synchronize` waits for it.
/// A member that fails throws OutOfMemory or DeviceFault. Use it from one thread at a time.
class GpuMemory {
 public:
  virtual ~GpuMemory() = default;

  virtual Device device() const = 0;

  /// With `pinned`, it is host memory that the GPU can copy without the host's help.
  virtual std::byte* allocate(int64_t bytes, bool pinned) = 0;
  /// Work that is already on the stream may still use it.
  virtual void release(std::byte* block, bool pinned) noexcept = 0;

  virtual void fill(std::byte* to, int byte, int64_t bytes) = 0;
  /// These two are done with the host's memory when they return, unless it is pinned.
  virtual void upload(const std::byte* from, std::byte* to, int64_t bytes) = 0;
  virtual void download(const std::byte* from, std::byte* to, int64_t bytes) = 0;
  /// Between tensors on the GPU, of one shape and dtype and with any strides.
  virtual void copy(const Tensor& from, const Tensor& to) = 0;

  virtual void synchronize() = 0;
};

/// Loads the device's module at the first call, so that no other run pays for it. Refuses, with the
/// cause, if there is no module, no driver or no GPU.
GpuMemory& card_memory(Device device);

/// From now on `gpu` stands for its device. It must live as long as the process.
void provide_gpu(GpuMemory& gpu);
/// For tests: the simulator's module, answering to the name of `device`.
GpuMemory& load_simulator_as(Device device);

/// What a module exports under this name. It throws InputError if it cannot run.
using OpenGpu = GpuMemory* (*)(Device);
inline constexpr const char* kOpenGpuSymbol = "jagbench_open_gpu";

}  // namespace jagbench

#pragma once

#include "harness/worker/check/case.h"
#include "impl/kernels/gpu.h"
#include "suites/tests/simt/stream.h"
#include "suites/tests/support.h"

extern "C" jagbench::GpuMemory* jagbench_open_gpu(jagbench::Device device);

namespace jagbench {

inline constexpr Device kSim = Device::cuda_sim;

/// Tests on the simulator that is linked into their program, and not on the module.
class Simulated : public testing::Test {
 protected:
  Simulated() { provide_gpu(gpu); }
  ~Simulated() override {
    simt::forget_fault();
    // Work that nobody waited for must be sound too.
    EXPECT_NO_THROW(gpu.synchronize());
  }

  Tensor on_gpu(const Tensor& tensor) const { return contiguous_copy(tensor, allocator); }

  /// What `body`, and the work that it leaves on the stream, fault with.
  template <class Body>
  std::string fault_of(const Body& body) {
    try {
      body();
      gpu.synchronize();
    } catch (const DeviceFault& fault) {
      simt::forget_fault();
      return fault.what();
    }
    return "(no fault)";
  }

  Gpu& gpu = static_cast<Gpu&>(*jagbench_open_gpu(kSim));
  Allocator allocator{{.gpu = &gpu}};
};

}  // namespace jagbench

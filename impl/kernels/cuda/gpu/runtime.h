#pragma once

#include <cuda_runtime_api.h>

#include "impl/kernels/cuda/driver.h"

// What the bodies of the seams share, on a real GPU.
namespace jagbench::cuda::driver {

/// Throws if `status` is a failure of `call`.
void check(cudaError_t status, const char* call);

cudaStream_t stream();

void launch(const void* kernel, Grid grid, const void* argument);

}  // namespace jagbench::cuda::driver

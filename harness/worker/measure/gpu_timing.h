#pragma once

#include <string>
#include <vector>

#include "harness/model/text/json_fwd.h"
#include "harness/worker/check/backend_instance.h"
#include "impl/kernels/gpu.h"

namespace jagbench {

/// Means of one call, in nanoseconds.
struct GpuSample {
  /// Until the host has seen it finish.
  double wall;
  /// Between events on the GPU, taken on further calls so that they cost the wall time nothing.
  double device;
};

/// With `cold`, the cache is flushed before each call, off the clock.
GpuSample time_on_gpu(Gpu& gpu, BackendInstance& instance, int64_t calls, bool cold);

/// What run.json says of a GPU. With `ceilings` it measures a copy and a large product in each
/// dtype, which takes a second or two.
Json describe_gpu(Gpu& gpu, bool ceilings);

}  // namespace jagbench

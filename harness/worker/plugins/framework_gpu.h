#pragma once

#include "impl/kernels/gpu.h"

namespace jagbench {

/// The GPU as the hosting interpreter's PyTorch reaches it. A Python worker then has one runtime
/// and one stream, and needs none of our CUDA code. Without such a GPU, its members throw
/// Unsupported.
Gpu& framework_gpu();

}  // namespace jagbench

#pragma once

#include "harness/model/axes.h"
#include "harness/model/catalog.h"
#include "harness/model/text/json.h"
#include "impl/backends/backend.h"
#include "impl/kernels/gpu.h"

namespace jagbench {

/// In a worker: runs the plug-in's code and adds what it has to the catalog. Returns the "backends"
/// and "ops" that it declares, for the supervisor's stand-ins.
Json load_plugin(Catalog& catalog, const Plugin& plugin);

/// The backend that the hosting interpreter describes so.
Backend python_backend(const Json& description);

/// `backend`, with a `why_unsupported` that is asked under that setting. Only one in Python is told
/// of it, since a Problem does not hold it.
Backend under_weights(Backend backend, Weights weights);

/// The GPU as the hosting interpreter's PyTorch reaches it. A Python worker then has one runtime
/// and one stream, and needs none of our CUDA code. Without such a GPU, its members throw
/// Unsupported.
Gpu& framework_gpu();

}  // namespace jagbench

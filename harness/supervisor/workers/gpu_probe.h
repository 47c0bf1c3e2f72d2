#pragma once

#include "harness/model/catalog.h"
#include "harness/model/text/json.h"
#include "impl/core/device.h"

namespace jagbench {

/// `describe_gpu`, from a worker of its own: a supervisor that opened the GPU would hold memory
/// there, and might lock its workers out. Refuses, with the cause, if the GPU cannot be used.
Json probe_gpu(Device device, bool ceilings = false, const PluginSet& plugins = {});

/// Where to probe for these backends: in Python if all are there, as they need none of our CUDA
/// code.
PluginSet plugins_for_probe(const Catalog& catalog, const std::vector<std::string>& backends);

}  // namespace jagbench

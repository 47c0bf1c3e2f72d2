#include "harness/supervisor/workers/gpu_probe.h"

#include "harness/supervisor/workers/worker.h"
#include "impl/core/error.h"

namespace jagbench {

Json probe_gpu(Device device, bool ceilings, const PluginSet& plugins) {
  // On a GPU that has no machine code of ours, the driver may first compile the kernels.
  constexpr double kPatienceSeconds = 600;
  try {
    return Worker(plugins).ask(request::DescribeGpu{device, ceilings}, kPatienceSeconds).json;
  } catch (const WorkerFailure& failure) {
    refuse("{} cannot be used: {}", name_of(device), failure.what());
  }
}

PluginSet plugins_for_probe(const Catalog& catalog, const std::vector<std::string>& backends) {
  PluginSet plugins;
  for (const std::string& name : backends) {
    plugins = {{catalog.backend(name).plugin}};
    if (!plugins.front().is_python()) return {};
    plugins.front() = *std::ranges::find(catalog.plugins, plugins.front().file, &Plugin::file);
  }
  return plugins;
}

}  // namespace jagbench

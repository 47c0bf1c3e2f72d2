#include "harness/supervisor/workers/gpu_probe.h"

#include "harness/model/text/json.h"
#include "harness/supervisor/workers/worker.h"
#include "impl/core/error.h"

namespace jagbench {

Json probe_gpu(Device device, bool ceilings, const PluginSet& host) {
  // On a GPU that has no machine code of ours, the driver may first compile the kernels.
  constexpr double kPatienceSeconds = 600;
  try {
    return Worker(host).ask(
        {{"do", "describe gpu"}, {"device", name_of(device)}, {"ceilings", ceilings}},
        kPatienceSeconds);
  } catch (const WorkerFailure& failure) {
    refuse("{} cannot be used: {}", name_of(device), failure.what());
  }
}

PluginSet host_for_probe(const Catalog& catalog, const std::vector<std::string>& backends) {
  PluginSet host;
  for (const std::string& name : backends) {
    host = {{catalog.backend(name).plugin}};
    if (!host.front().is_python()) return {};
    host.front() = *std::ranges::find(catalog.plugins, host.front().file, &Plugin::file);
  }
  return host;
}

}  // namespace jagbench

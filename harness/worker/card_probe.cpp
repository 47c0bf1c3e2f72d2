#include "harness/worker/card_probe.h"

#include "harness/text/json.h"
#include "harness/worker/worker.h"
#include "impl/core/error.h"

namespace jagbench {

Json probe_card(Device device, bool ceilings, const Host& host) {
  // On a card that has no machine code of ours, the driver may first compile the kernels.
  constexpr double kPatienceSeconds = 600;
  try {
    return Worker(host).ask(
        {{"do", "describe card"}, {"device", name_of(device)}, {"ceilings", ceilings}},
        kPatienceSeconds);
  } catch (const WorkerFailure& failure) {
    refuse("{} cannot be used: {}", name_of(device), failure.what());
  }
}

Host host_for_probe(const Catalog& catalog, const std::vector<std::string>& backends) {
  Host host;
  for (const std::string& name : backends) {
    host = {{catalog.backend(name).plugin}};
    if (!host.front().is_python()) return {};
    host.front() = *std::ranges::find(catalog.plugins, host.front().file, &Plugin::file);
  }
  return host;
}

}  // namespace jagbench

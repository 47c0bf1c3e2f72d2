#pragma once

#include "harness/catalog.h"
#include "harness/text/json_fwd.h"
#include "impl/core/device.h"

namespace jagbench {

/// `describe_card`, from a worker of its own: a supervisor that opened the card would hold memory
/// there, and might lock its workers out. Refuses, with the cause, if the card cannot be used.
Json probe_card(Device device, bool ceilings = false, const Host& host = {});

/// Where to probe for these backends: in Python if all are there, as they need none of our CUDA
/// code.
Host host_for_probe(const Catalog& catalog, const std::vector<std::string>& backends);

}  // namespace jagbench

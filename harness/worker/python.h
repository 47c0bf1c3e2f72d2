#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/plugins/plugin.h"

namespace jagbench {

/// What JAGBENCH_PYTHON names.
std::optional<std::string> chosen_python();

/// That, or the one in PATH, which is the active environment's.
std::string python_for_workers();

/// The command that makes it a worker with the Python plug-ins of `host` imported.
std::vector<std::string> python_worker_command(const Host& host);

}  // namespace jagbench

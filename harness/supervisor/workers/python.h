#pragma once

#include <optional>
#include <string>
#include <vector>

namespace jagbench {

/// What JAGBENCH_PYTHON names.
std::optional<std::string> chosen_python();

/// The Python of the environment that scripts/run makes beside the binary, if there is one.
std::optional<std::string> checkout_python();

/// The chosen one, or else the one in PATH, which is the active environment's. If that has neither
/// NumPy nor PyTorch it can host no backend, and a checkout's own Python takes its place.
std::string python_for_workers();

/// The command that makes it a worker with these Python plug-ins imported.
std::vector<std::string> python_worker_command(const std::vector<std::string>& files);

/// Replaces this process with a Python. Refuses if there is none.
[[noreturn]] void become_python(std::vector<std::string> command);

}  // namespace jagbench

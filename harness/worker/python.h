#pragma once

#include <optional>
#include <string>
#include <vector>

namespace jagbench {

/// What JAGBENCH_PYTHON names.
std::optional<std::string> chosen_python();

/// That, or the one in PATH, which is the active environment's.
std::string python_for_workers();

/// The command that makes it a worker with these Python plug-ins imported.
std::vector<std::string> python_worker_command(const std::vector<std::string>& files);

/// Replaces this process with a Python. Refuses if there is none.
[[noreturn]] void become_python(std::vector<std::string> command);

}  // namespace jagbench

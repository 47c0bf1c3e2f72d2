#pragma once

#include <string>
#include <vector>

namespace jagbench {

enum class PythonUse : uint8_t { backends, reports };

/// The one that JAGBENCH_PYTHON names. Otherwise it is the environment that scripts/run makes
/// beside the binary, if there is one, or else the Python in PATH. Backends get the one in PATH
/// first if it has NumPy or PyTorch, since they are written for the user's own environment.
std::string find_python(PythonUse use);

/// The command that makes it a worker with these Python plug-ins imported.
std::vector<std::string> python_worker_command(const std::vector<std::string>& files);

/// Replaces this process with a Python. Refuses if there is none.
[[noreturn]] void become_python(std::vector<std::string> command);

}  // namespace jagbench

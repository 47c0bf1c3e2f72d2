#pragma once

#include <string>
#include <vector>

namespace jagbench {

enum class PythonUse : uint8_t { backends, models, reports, sizes };

/// jagbench's own Python is the one that pip installed it in, or the environment that scripts/run
/// makes beside the binary. It has the packages that read size files, so sizes always go to it, and
/// so do a wheel's reports. Otherwise JAGBENCH_PYTHON comes first. In a checkout, backends and
/// models then prefer the Python in PATH if it has NumPy or PyTorch, since they are written for the
/// user's own environment. The Python in PATH is also the last resort.
std::string find_python(PythonUse use);

/// The command that starts the package's worker with these plug-ins, its host of models, or its
/// reader of sizes.
std::vector<std::string> python_command(PythonUse use, const std::vector<std::string>& arguments);

/// `error` is the errno of trying to run it.
[[noreturn]] void refuse_missing_python(const std::string& python, int error);

/// Replaces this process with a Python. Refuses if there is none.
[[noreturn]] void become_python(std::vector<std::string> command);

}  // namespace jagbench

#include "harness/worker/python.h"

#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "harness/text/c_strings.h"
#include "impl/core/error.h"
#include "impl/core/installation.h"

namespace jagbench {

namespace fs = std::filesystem;

std::optional<std::string> chosen_python() {
  const char* chosen = std::getenv("JAGBENCH_PYTHON");
  return chosen != nullptr && *chosen != '\0' ? std::optional<std::string>(chosen) : std::nullopt;
}

std::string python_for_workers() { return chosen_python().value_or("python3"); }

std::vector<std::string> python_worker_command(const std::vector<std::string>& files) {
  const fs::path& prefix = installation_prefix();
  std::error_code error;
  // In a wheel the prefix is the package.
  const fs::path package = fs::exists(prefix / "__init__.py", error)
                               ? prefix
                               : prefix / "share/jagbench/python/jagbench";
  const fs::path launcher = package / "_worker/launch.py";
  const fs::path module = prefix / "lib/libjagbench_python_host.so";
  for (const fs::path& needed : {launcher, module}) {
    if (!fs::exists(needed, error))
      refuse("{} is missing; it is built beside the binary", quote(needed.string()));
  }
  // Unbuffered, since a worker ends by being killed.
  std::vector<std::string> command{python_for_workers(), "-u", launcher.string(), module.string()};
  command.insert(command.end(), files.begin(), files.end());
  return command;
}

void become_python(std::vector<std::string> command) {
  execvp(command[0].c_str(), c_strings(command).data());
  refuse("cannot run {}: {}; this needs Python 3.10 or newer, which JAGBENCH_PYTHON can name",
         quote(command[0]), std::strerror(errno));
}

}  // namespace jagbench

#include "harness/supervisor/workers/python.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "harness/supervisor/workers/process.h"
#include "impl/core/error.h"
#include "impl/core/installation.h"

namespace jagbench {
namespace {

namespace fs = std::filesystem;

/// It only looks for the frameworks, since importing PyTorch takes seconds.
bool can_host_backends(const std::string& python) {
  // With -c the working folder comes first in sys.path, and a worker would not look there.
  std::vector<std::string> command{
      python, "-c",
      "import sys; sys.path = [entry for entry in sys.path if entry]\n"
      "from importlib.util import find_spec\n"
      "sys.exit(sys.version_info < (3, 10) or not (find_spec('numpy') or find_spec('torch')))"};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, python.c_str(), &actions, nullptr, c_strings(command).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return false;
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

}  // namespace

std::string find_python(PythonUse use) {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  // The wheel's command sets this.
  std::string installer = variable("JAGBENCH_WHEEL_PYTHON");
  std::string chosen = variable("JAGBENCH_PYTHON");
  const bool runs_users_code = use == PythonUse::backends || use == PythonUse::models;
  if (!installer.empty() && !runs_users_code) return installer;
  const fs::path own = installation_prefix() / "venv/bin/python";
  std::error_code error;
  const bool has_own = fs::exists(own, error);
  if (!chosen.empty() && (!has_own || use != PythonUse::sizes)) return chosen;
  if (!has_own) return "python3";
  if (!runs_users_code) return own;
  static const bool path_will_do = can_host_backends("python3");
  return path_will_do ? "python3" : own;
}

std::vector<std::string> python_command(PythonUse use, const std::vector<std::string>& arguments) {
  const fs::path& prefix = installation_prefix();
  std::error_code error;
  const auto installed = [&](const fs::path& file) {
    if (!fs::exists(file, error))
      refuse("{} is missing; it is built beside the binary", quote(file.string()));
    return file.string();
  };
  // In a wheel the prefix is the package.
  const fs::path package = fs::exists(prefix / "__init__.py", error)
                               ? prefix
                               : prefix / "share/jagbench/python/jagbench";
  // Unbuffered, since a worker ends by being killed.
  std::vector<std::string> command{find_python(use), "-u", installed(package / "_launch.py")};
  if (use == PythonUse::sizes) {
    command.emplace_back("_sizes.serve");
  } else if (use == PythonUse::models) {
    command.emplace_back("_models.serve");
  } else {
    command.insert(command.end(),
                   {"_worker.host", installed(prefix / "lib/libjagbench_python_host.so")});
  }
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

void refuse_missing_python(const std::string& python, int error) {
  refuse("cannot run {}: {}; this needs Python 3.10 or newer, which JAGBENCH_PYTHON can name",
         quote(python), std::strerror(error));
}

void become_python(std::vector<std::string> command) {
  execvp(command[0].c_str(), c_strings(command).data());
  refuse_missing_python(command[0], errno);
}

}  // namespace jagbench

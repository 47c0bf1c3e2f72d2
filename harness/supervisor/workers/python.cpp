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
  const char* chosen = std::getenv("JAGBENCH_PYTHON");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  const fs::path own = installation_prefix() / "venv/bin/python";
  std::error_code error;
  if (!fs::exists(own, error)) return "python3";
  if (use == PythonUse::reports) return own;
  static const bool path_will_do = can_host_backends("python3");
  return path_will_do ? "python3" : own;
}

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
  std::vector<std::string> command{find_python(PythonUse::backends), "-u", launcher.string(),
                                   module.string()};
  command.insert(command.end(), files.begin(), files.end());
  return command;
}

void become_python(std::vector<std::string> command) {
  execvp(command[0].c_str(), c_strings(command).data());
  refuse("cannot run {}: {}; this needs Python 3.10 or newer, which JAGBENCH_PYTHON can name",
         quote(command[0]), std::strerror(errno));
}

}  // namespace jagbench

#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "harness/cli/commands.h"
#include "harness/text/c_strings.h"
#include "harness/worker/python.h"
#include "impl/core/installation.h"

namespace jagbench {
namespace {

namespace fs = std::filesystem;

/// The user's choice, or the environment that scripts/run made beside the binary, or the one in
/// PATH.
std::string python_for(const fs::path& prefix) {
  if (const auto chosen = chosen_python()) return *chosen;
  const fs::path own = prefix / "venv/bin/python";
  std::error_code error;
  return fs::exists(own, error) ? own.string() : "python3";
}

}  // namespace

/// Hands the process over to the Python package, whose exit status becomes ours.
int report_command(const Catalog& /*catalog*/, const Invocation& invocation) {
  if (invocation.operands.empty()) refuse("report needs a folder that a sweep wrote");
  const fs::path& prefix = installation_prefix();
  const fs::path package = prefix / "share/jagbench/reports";
  std::error_code error;
  if (!fs::exists(package, error)) {
    refuse("the report writer is missing from {}; it is built beside the binary",
           quote(package.string()));
  }

  std::vector<std::string> arguments{python_for(prefix), package.string()};
  if (!invocation.out.empty()) arguments.push_back("--out=" + invocation.out);
  // Not checked against the catalog: a stored run may hold backends that this build lacks.
  for (const std::string& name : invocation.settings.at("baseline")) {
    arguments.push_back("--baseline=" + name);
  }
  if (invocation.json) arguments.emplace_back("--json");
  arguments.emplace_back("--");
  arguments.insert(arguments.end(), invocation.operands.begin(), invocation.operands.end());

  execvp(arguments[0].c_str(), c_strings(arguments).data());
  refuse("cannot run {}: {}; reports need Python 3.10 or newer, which JAGBENCH_PYTHON can name",
         quote(arguments[0]), std::strerror(errno));
}

}  // namespace jagbench

#pragma once

#include <string>
#include <vector>

#include "harness/cli/commands.h"

namespace CLI {
class App;
}

namespace jagbench {

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  void (*declare_own)(CLI::App& app, Invocation& invocation);
  int (*run)(const Catalog& catalog, const Invocation& invocation);

  /// Gives `app` the command's operands and flags, which it will parse into `invocation`.
  void declare_in(CLI::App& app, Invocation& invocation) const;
};

const std::vector<Command>& commands();

/// As in "--out".
std::vector<std::string> flags_of(const CLI::App& app);

}  // namespace jagbench

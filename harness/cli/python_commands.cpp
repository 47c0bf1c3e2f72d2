#include <fmt/ranges.h>

#include <filesystem>

#include "harness/cli/commands.h"
#include "harness/supervisor/workers/python.h"
#include "impl/core/installation.h"

namespace jagbench {
namespace {

namespace fs = std::filesystem;

/// Hands the process over to the Python package, whose exit status becomes ours.
[[noreturn]] void hand_over(const std::vector<std::string>& options,
                            const std::vector<std::string>& folders) {
  const fs::path& prefix = installation_prefix();
  const fs::path package = prefix / "share/jagbench/reports";
  std::error_code error;
  if (!fs::exists(package, error)) {
    refuse("the report writer is missing from {}; it is built beside the binary",
           quote(package.string()));
  }

  std::vector<std::string> arguments{find_python(PythonUse::reports), package.string()};
  arguments.insert(arguments.end(), options.begin(), options.end());
  arguments.emplace_back("--");
  arguments.insert(arguments.end(), folders.begin(), folders.end());
  become_python(std::move(arguments));
}

}  // namespace

int report_command(const Catalog& /*catalog*/, const Invocation& invocation) {
  if (invocation.operands.empty()) refuse("report needs a folder that a sweep wrote");
  std::vector<std::string> options;
  if (!invocation.out.empty()) options.push_back("--out=" + invocation.out);
  if (!invocation.figures.empty()) options.push_back("--figures=" + invocation.figures);
  // Not checked against the catalog: a stored run may hold ops and backends that this build lacks.
  for (const Setting& setting : settings()) {
    const auto given = invocation.settings.find(setting.name);
    if (given == invocation.settings.end()) continue;
    for (const std::string& text : given->second) options.push_back(setting.flag() + "=" + text);
  }
  if (invocation.json) options.emplace_back("--json");
  hand_over(options, invocation.operands);
}

int export_command(const Catalog& /*catalog*/, const Invocation& invocation) {
  if (invocation.operands.size() != 1) refuse("export takes one folder that a sweep wrote");
  if (invocation.format.empty())
    refuse("export needs --format: {}", fmt::join(kExportFormats, ", "));
  if (invocation.json && invocation.format == "csv")
    refuse("--json does not apply to --format csv");
  hand_over({"--export=" + invocation.format}, invocation.operands);
}

}  // namespace jagbench

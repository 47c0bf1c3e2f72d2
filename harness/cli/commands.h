#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/catalog.h"
#include "harness/text/json_fwd.h"

namespace jagbench {

inline constexpr int kExitOk = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;

/// A command line, taken apart but not yet understood.
struct Invocation {
  std::vector<std::string> arguments;  ///< All of them, as typed.
  std::vector<std::string> operands;
  /// Each setting's texts, by its name; empty for one that was not given.
  std::map<std::string, std::vector<std::string>> settings;
  std::vector<std::string> params;
  std::vector<std::string> case_files;
  std::vector<std::string> plugins;
  std::string out;
  std::string junit;
  std::string save = "jagbench-failures";
  bool large = false;
  bool json = false;

  /// The settings that were given, parsed, and "params".
  Json flags(const Catalog& catalog) const;
};

// Each returns the exit status, or throws InputError.
int list_command(const Catalog& catalog, const Invocation& invocation);
int check_command(const Catalog& catalog, const Invocation& invocation);
int sweep_command(const Catalog& catalog, const Invocation& invocation);
int report_command(const Catalog& catalog, const Invocation& invocation);

}  // namespace jagbench

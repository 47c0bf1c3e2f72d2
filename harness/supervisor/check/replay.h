#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "harness/supervisor/check/suite.h"

namespace jagbench {

/// How to see one failure again.
struct Replay {
  /// A shell command.
  std::string command;
  /// If it was shrunk and saved: the file, and what is wrong in the small case.
  std::string file{};
  std::string small_reason{};
  /// Why it could not be saved, if it should have been.
  std::string problem{};
};

/// By case and backend, as positions in the suite.
using Replays = std::map<std::pair<size_t, size_t>, Replay>;

/// The shell command that runs the case's part of the suite again on the backend.
std::string replay_command(const Catalog& catalog, const SuiteRequest& request,
                           const SuiteCase& test, const std::string& backend,
                           const Verdict& verdict, const std::string& program);

/// A replay for every failure. The first of each op, pass and backend is shrunk and saved in
/// `folder`; the others are nearly always the same bug, and get the command that runs their part of
/// the suite. So do the `waived` ones, which nobody is about to debug.
Replays make_replays(const Catalog& catalog, const SuiteRequest& request, const Suite& suite,
                     const std::string& program, const std::filesystem::path& folder,
                     const std::set<std::pair<size_t, size_t>>& waived = {});

}  // namespace jagbench

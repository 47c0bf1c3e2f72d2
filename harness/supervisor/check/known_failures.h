#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/supervisor/check/suite.h"

namespace jagbench {

/// The status, among check's results, of a failure that is known.
inline constexpr const char* kWaivedStatus = "waived";

/// One entry of a file of failures that a team has judged and accepts.
struct KnownFailure {
  /// Under "case", and perhaps "backend", "op", "dtype", "pass" and "device": a value, in which a
  /// star stands for any text.
  std::map<std::string, std::string> patterns;

  bool matches(const SuiteCase& test, const std::string& backend) const;
  /// The case, and any backend, for messages.
  std::string label() const;
};

/// Reads a JSON list of entries, or the output of `check --json`, of which it takes the failures.
/// Refusals name the file and the entry.
std::vector<KnownFailure> read_known_failures(const std::filesystem::path& path);

/// What a list of known failures makes of a suite's verdicts.
struct Waivers {
  /// The failures that are listed, by case and backend, as positions in the suite.
  std::set<std::pair<size_t, size_t>> waived{};
  /// The entries that match a case that passed, and none that failed.
  std::vector<KnownFailure> now_passing{};
  /// Those that match no case that ran, as when flags leave it out or its name is misspelt.
  std::vector<KnownFailure> unmatched{};
};

Waivers apply_known_failures(const std::vector<KnownFailure>& entries, const Suite& suite);

}  // namespace jagbench

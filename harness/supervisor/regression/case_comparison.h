#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/supervisor/check/suite.h"
#include "harness/supervisor/regression/plugin_spec.h"

namespace jagbench {

class PluginUsage;
struct Spec;

/// A conformance case that the new version of a plug-in fails, or no longer runs.
struct CaseChange {
  StoredCase test;
  Device device;
  Weights weights;
  std::string backend;
  /// Each is empty if that version lacks the backend or the op.
  std::optional<Verdict> base;
  std::optional<Verdict> next;
  /// A shell command.
  std::string replay;

  /// False if the base fails it too, which is no regression.
  bool fails_gate() const { return !base || base->outcome != Outcome::failed; }
  /// What each version did, on one line.
  std::string remark() const;
};

struct CaseComparison {
  /// By the new version.
  size_t passed = 0;
  std::vector<CaseChange> changes{};

  size_t failed() const;
};

/// Runs the conformance cases of the plug-ins' backends, as far as `spec` leaves them in. This
/// build judges both versions, and tries the base only on what the new version did not pass. If
/// there is only one version, each case runs once. `usage` is told what the new version ran, and
/// `program` begins the replay commands.
CaseComparison compare_cases(const PluginVersions& versions, const Spec& spec,
                             const std::string& program, PluginUsage& usage,
                             const SuiteObserver& observer);

}  // namespace jagbench

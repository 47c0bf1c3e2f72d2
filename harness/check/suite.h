#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/check/case.h"

namespace jagbench {

/// What `check` was asked for. An empty list means no restriction.
struct SuiteRequest {
  std::vector<std::string> case_files;  ///< Without any, the generated cases.
  std::vector<std::string> ops;
  std::vector<std::string> backends;
  std::vector<std::string> dtypes;
  std::vector<std::string> passes;
  std::vector<int> threads;
  uint64_t seed = 0;
  double timeout_seconds = 0;
};

struct CaseResult {
  std::string name;
  std::string op;
  std::string backend;
  Verdict verdict;
};

/// Told before each case, and at the end, how many are done.
using SuiteObserver = std::function<void(size_t done, size_t total, const std::string& next)>;

/// Tries every case on every backend in a worker, so that a crash or a hang fails only its own
/// pair. A malformed case is refused before any is run.
std::vector<CaseResult> run_suite(const Catalog& catalog, const SuiteRequest& request,
                                  const SuiteObserver& observer);

}  // namespace jagbench

#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/supervisor/check/case_runner.h"
#include "harness/supervisor/check/suite.h"

namespace jagbench {

/// Puts a device's cases to all the backends. A GPU that admits one process would need a new worker
/// for each verdict, so there the backends of every worker but the last take all their cases first.
class Shifts {
 public:
  Shifts(const Catalog& catalog, const SuiteRequest& request, const Suite& suite, Device device);

  CaseRunner make_runner() const;
  /// Before any call of `verdicts_on`, with the cases that it will be given.
  void run_earlier(const std::vector<const SuiteCase*>& cases);
  /// In the order of the suite's backends.
  std::vector<Verdict> verdicts_on(const SuiteCase& test, CaseRunner& runner) const;

 private:
  using ByBackend = std::map<std::string, Verdict>;

  void add(const SuiteCase& test, const Names& names, CaseRunner& runner, ByBackend& to) const;

  const Catalog& catalog_;
  const SuiteRequest& request_;
  const Names& backends_;
  std::vector<Names> earlier_;
  Names last_;
  bool one_at_a_time_ = false;
  std::map<const SuiteCase*, ByBackend> known_;
};

}  // namespace jagbench

#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/model/catalog.h"
#include "harness/model/messages.h"
#include "harness/model/result.h"
#include "harness/model/spec.h"
#include "harness/supervisor/advise/advice.h"
#include "harness/supervisor/advise/batch_runner.h"
#include "harness/supervisor/advise/dataset.h"
#include "harness/supervisor/plan/plan.h"
#include "harness/supervisor/workers/worker.h"

namespace jagbench::advise {

/// A planned problem, on any batch. Its workers serve one batch after another, since a framework
/// takes seconds to load.
class OpRunner final : public BatchRunner {
 public:
  /// `setup` is the problem's, with any sizes. `catalog` and `planned` must outlive the runner.
  OpRunner(const Catalog& catalog, const PlannedProblem& planned, ProblemSetup setup,
           Settings settings, const Dataset& dataset);

  const Subject& subject() const override { return subject_; }
  /// As a sweep does, with the conversion and then without it.
  std::vector<Cell> check(const BatchSizes& batch, bool is_shortened) override;
  /// A plug-in is checked again. A strategy is not, since the conformance tests cover it.
  Cell time(const BatchSizes& batch, const std::string& backend) override;
  std::optional<int64_t> dry_run(const BatchSizes& batch, const std::string& backend) override;

  /// The cells of `check`.
  const std::vector<Result>& results() const { return results_; }
  /// From those: the fastest backend that packs, against the fastest that does not.
  std::optional<Advice::Packing> packing() const;
  /// Where to cut the whole data set, so that the op computes the least padding.
  Advice::Buckets bucket_boundaries(const Dataset& dataset) const;

 private:
  ProblemSetup setup_on(const BatchSizes& batch) const;
  Problem problem_on(const BatchSizes& batch) const;
  void find_unit_costs(const Dataset& dataset);
  int64_t free_bytes(const Dataset& dataset);
  std::vector<Cell> measure(const BatchSizes& batch, Timing timing, std::vector<Cell> cells,
                            bool is_shortened);

  const Catalog& catalog_;
  const PlannedProblem& planned_;
  ProblemSetup setup_;
  Settings settings_;
  Workers workers_;
  Subject subject_;
  std::vector<Result> results_;
  /// Backends whose process has shown no more memory than was counted. Reading it again for each
  /// batch would spend most of the budget on importing a framework.
  std::set<std::string> fully_counted_;
};

}  // namespace jagbench::advise

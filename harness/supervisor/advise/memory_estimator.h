#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/supervisor/advise/batch_runner.h"
#include "harness/supervisor/advise/dataset.h"
#include "harness/supervisor/advise/survey.h"

namespace jagbench::advise {

/// Fills in what a survey says of memory, from dry runs. The methods are called in this order.
class MemoryEstimator {
 public:
  MemoryEstimator(BatchRunner& runner, Survey& survey) : runner_(runner), survey_(survey) {}

  /// Finds the limit, and which candidates pad: they would need less for a batch of even sizes.
  void size_up(const BatchSizes& batch);
  /// `subsample`, or as much smaller as lets the candidates be timed together on each batch.
  Subsample fit(const std::vector<BatchSizes>& batches, Subsample subsample);
  /// For a random batch that has been timed.
  void note_whole_bytes(const BatchSizes& batch, BatchSample& batch_sample);
  void find_capacities(const Dataset& dataset);

 private:
  /// Empty if there can be no dry run.
  std::optional<double> expected_bytes(const BatchSizes& batch, const std::string& backend);

  BatchRunner& runner_;
  Survey& survey_;
  double free_bytes_ = 0;
  /// By backend, its measured peak over its dry run's. It is 1 but for a framework.
  std::map<std::string, double> excess_;
};

}  // namespace jagbench::advise

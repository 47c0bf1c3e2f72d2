#pragma once

#include <map>
#include <string>
#include <vector>

#include <cstdint>
#include <functional>
#include <optional>
#include "harness/supervisor/advise/batch_runner.h"
#include "harness/supervisor/advise/dataset.h"
#include "harness/supervisor/advise/survey.h"

namespace jagbench::advise {

/// The bytes that a batch of so many items needs, or empty if that cannot be told.
using BytesOf = std::function<std::optional<double>(int64_t items)>;

/// The most items, from 0 to `most`, that need at most `limit`; or up to 0.1% fewer. It asks first
/// about `start`, and a few times more if the bytes grow about evenly.
int64_t largest_that_fits(const BytesOf& bytes_of, double limit, int64_t start, int64_t most);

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

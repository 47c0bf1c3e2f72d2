#pragma once

#include <map>
#include <string>
#include <vector>

#include "harness/advise/arena.h"
#include "harness/advise/population.h"
#include "harness/advise/survey.h"

namespace jagbench::advise {

/// Fills in what a survey says of memory, from dry runs. The methods are called in this order.
class MemoryGauge {
 public:
  MemoryGauge(Arena& arena, Survey& survey) : arena_(arena), survey_(survey) {}

  /// Finds the limit, and which candidates pad: they would need less for a batch of even sizes.
  void size_up(const BatchSizes& batch);
  /// `downsizing`, or as much smaller as lets the candidates be timed together on each batch.
  Downsizing fit(const std::vector<BatchSizes>& batches, Downsizing downsizing);
  /// For a random batch that has been timed.
  void note_whole_bytes(const BatchSizes& batch, Trial& trial);
  void find_capacities(const Population& population);

 private:
  /// Empty if there can be no dry run.
  std::optional<double> expected_bytes(const BatchSizes& batch, const std::string& backend);

  Arena& arena_;
  Survey& survey_;
  double free_bytes_ = 0;
  /// By backend, its measured peak over its dry run's. It is 1 but for a framework.
  std::map<std::string, double> excess_;
};

}  // namespace jagbench::advise

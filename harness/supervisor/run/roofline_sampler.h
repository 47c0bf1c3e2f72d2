#pragma once

#include <exception>
#include <optional>
#include <vector>

#include "harness/model/roofline.h"
#include "harness/supervisor/workers/worker.h"

namespace jagbench {

/// Samples the CPU's ceilings between the rounds of one problem, so that they drift with its cells.
class RooflineSampler {
 public:
  /// Its worker has gone, and it takes no more samples.
  struct Failed : std::exception {};

  /// That of the built-in backends. A framework's worker may hold a second OpenMP runtime.
  static PluginSet plugins() { return {}; }

  RooflineSampler(const Problem& problem, int threads);

  void turn_off() { possible_ = false; }

  /// Before each group of cells. It does nothing for them unless it fits in `free_bytes`.
  void start(double free_bytes);
  /// `spent_ns` is the time that the group's calls have taken.
  void sample_if_due(Workers& workers, double spent_ns);
  std::optional<Ceilings> medians() const;

 private:
  Traffic traffic_;
  DType dtype_;
  int threads_;
  bool possible_;
  double due_ns_ = 0;
  std::vector<double> gb_per_s_;
  std::vector<double> gflop_per_s_;
};

}  // namespace jagbench

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/cell.h"
#include "harness/supervisor/advise/batch_work.h"
#include "harness/supervisor/sizes/batch_sizes.h"

namespace jagbench::advise {

/// A backend that advice chooses among.
struct Candidate {
  std::string name;
  BatchLayout layout;
  /// Our strategies have the same arithmetic, and exact dry runs.
  bool is_strategy = false;
  /// Whether it might pad inside, whatever its layout says.
  bool may_pad = false;
};

/// What is known of an op or a model before anything is measured.
struct Subject {
  std::vector<Candidate> candidates;
  UnitCosts nanoseconds;
  UnitCosts bytes;
  /// What a batch must fit in.
  int64_t memory_limit = 0;
  /// The largest count that is worth trying.
  int64_t most_items = 0;
  int64_t buckets = 1;
  /// Whether a block-masked candidate computes the padding of its bins.
  bool whole_bins = true;
  /// What checking a backend costs, and how many items it wants.
  double calls_to_check = 0;
  int64_t most_items_checked = 0;
  /// What timing a batch costs beside its calls.
  double setup_ns_a_row = 0;

  BatchWork work_of(const BatchSizes& batch, size_t candidate) const {
    return work_in(batch, candidates[candidate].layout, nanoseconds, buckets, whole_bins);
  }
};

/// On the cpu, a larger batch saves nothing more. A GPU needs far more short items to fill it.
inline int64_t most_items_for(Device device) { return is_gpu(device) ? 16'384 : 1024; }

/// Attention may hold its scores or a mask. This is low, since most kernels hold neither.
inline constexpr double kBytesAPair = 0.25;

/// A call this long is timed once, without a warm-up.
inline constexpr double kLongCallNs = 1e9;
/// Shorter calls are repeated for about this long.
inline constexpr double kSamplingNs = 20e6;

/// Runs an op or a model on batches of the caller's choice, from a list of items and back. A
/// backend that fails only ends its own cell.
class BatchRunner {
 public:
  virtual ~BatchRunner() = default;

  virtual const Subject& subject() const = 0;
  /// Finds which candidates are right, and gives a cell for each. It may time them too.
  virtual std::vector<Cell> check(const BatchSizes& batch, bool is_shortened) = 0;
  /// The cell's peak is 0 if it was not read.
  virtual Cell time(const BatchSizes& batch, const std::string& backend) = 0;
  /// Checks the backend on a batch of any size, and reads its peak. The cell may have no time.
  virtual Cell confirm(const BatchSizes& batch, const std::string& backend) {
    return time(batch, backend);
  }
  /// The peak of a strategy, by a dry run. Empty if it cannot take the batch.
  virtual std::optional<int64_t> dry_run(const BatchSizes& batch, const std::string& backend) = 0;
};

}  // namespace jagbench::advise

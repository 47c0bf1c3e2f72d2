#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "harness/supervisor/advise/dataset.h"
#include "impl/sampling/samplers.h"

namespace jagbench::advise {

/// Some of a data set's items, on which a sampler makes batches like those of the whole.
struct ThinnedData {
  BatchSizes sizes;
  /// How many items each stands for.
  std::vector<int64_t> weights;
  /// The sampler is to run on each run of so many items apart.
  int64_t items_a_part;
};

/// Thins data that is too large for every sampler to run over it. A few rare items can take most of
/// an epoch, so the costliest are all kept, and the next ever more sparsely.
class Thinner {
 public:
  /// It keeps about `most` items. `dataset` must outlive it.
  Thinner(const Dataset& dataset, int64_t most);

  /// In their own order.
  const ThinnedData& items() const { return items_; }
  ThinnedData for_sampling(const Sampling& sampling);

 private:
  const Dataset& dataset_;
  int64_t most_;
  ThinnedData items_;
  /// These two are made when they are first wanted: the whole data set, shuffled, and the running
  /// totals of the squares of its sizes.
  std::optional<BatchSizes> shuffled_;
  std::vector<double> squares_before_{0};
};

}  // namespace jagbench::advise

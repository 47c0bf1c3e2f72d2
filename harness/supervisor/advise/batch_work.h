#pragma once

#include <cstdint>
#include <vector>

#include <functional>
#include "harness/supervisor/sizes/batch_sizes.h"
#include "impl/backends/backend.h"

namespace jagbench::advise {

/// The amounts of work that a batch asks of a backend. A row is also a token or a pixel.
struct BatchWork {
  double launches = 1;
  double items = 0;
  double longest = 0;
  /// What collation copies.
  double real_rows = 0;
  /// What the backend computes, padding included.
  double rows = 0;
  /// The pairs of those rows that attention would score.
  double pairs = 0;
  /// The same two, had every item been padded to the largest.
  double padded_rows = 0;
  double padded_pairs = 0;

  bool operator==(const BatchWork& other) const = default;
  /// The length at which most of the pairs are.
  double length() const { return rows > 0 ? pairs / rows : 0; }
  bool covers(const BatchWork& other) const {
    return items >= other.items && longest >= other.longest && rows >= other.rows &&
           pairs >= other.pairs && padded_rows >= other.padded_rows;
  }
};

/// Rough costs of a unit of each kind of work, all in nanoseconds or all in bytes.
struct UnitCosts {
  double call = 0;
  double launch = 0;
  double item = 0;
  double real_row = 0;
  double row = 0;
  double pair = 0;

  /// Of an item that is computed at this size.
  double of_item(double rows) const { return rows * (row + rows * pair); }
  double of(const BatchWork& work) const {
    return call + launch * work.launches + item * work.items + real_row * work.real_rows +
           row * work.rows + pair * work.pairs;
  }
};

/// Items that are padded alike.
struct Bucket {
  int64_t items;
  /// The longest of each side.
  std::vector<int64_t> sides;
};

/// Up to `most` buckets that leave the least padded work.
std::vector<Bucket> buckets_of(const BatchSizes& batch, int64_t most,
                               const std::function<double(Extent)>& item_cost);

/// `costs` and `buckets` say how a bucketed layout would cut it. `whole_bins` says whether a
/// block-masked one computes its padding, as a model does, or only its items.
BatchWork work_in(const BatchSizes& batch, BatchLayout layout, const UnitCosts& costs,
                  int64_t buckets, bool whole_bins = true);

}  // namespace jagbench::advise

#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "suites/cases/input_spec.h"
#include "suites/reference/item_kind.h"

namespace jagbench {

/// Items that have a length in each of two batches. No variant declares this kind: any with a
/// `second_batch` takes it, besides its own.
const ItemKind& queries_and_keys();

/// Those that the built-in ops take, with lengths first and `queries_and_keys` last.
const std::vector<const ItemKind*>& item_kinds();

/// The sizes of a batch's items, or of a whole data set's.
struct BatchSizes {
  /// One for each of the kind's sides.
  std::vector<Lengths> sides{Lengths()};
  const ItemKind* kind = &ItemKind::lengths();

  int64_t count() const { return sides.front().size(); }
  /// In the kind's unit.
  int64_t size_of(int64_t item) const {
    int64_t size = 1;
    for (const Lengths& side : sides) size *= side[item];
    return size;
  }
  std::vector<int64_t> item_sizes() const;
  int64_t total() const;
  /// Of one item, when each side is padded to its longest.
  double padded_size() const;
  /// Their total over what they take when each side is padded to its longest.
  double fill() const;

  /// With `change` applied to each side's values.
  BatchSizes changed(const std::function<std::vector<int64_t>(const Lengths&)>& change) const;
  /// These items, in this order.
  BatchSizes picked(const std::vector<int64_t>& items) const;
  /// From the smallest up, and among equal ones by their first side.
  std::vector<int64_t> items_by_size() const;
  /// In that order.
  BatchSizes sorted() const;

  /// Makes them the batch of `input_spec`.
  void put_into(InputSpec& input_spec) const;
};

}  // namespace jagbench

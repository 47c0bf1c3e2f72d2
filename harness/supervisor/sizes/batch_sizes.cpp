#include "harness/supervisor/sizes/batch_sizes.h"

#include <algorithm>
#include <boost/sort/spreadsort/integer_sort.hpp>

#include "impl/core/dims.h"
#include "suites/reference/reference.h"

namespace jagbench {

const ItemKind& queries_and_keys() {
  static const ItemKind kind{
      .name = "query and key lengths",
      .noun = "item",
      .unit = "pairs",
      .sides = {"query_length", "key_length"},
      // An item's size is their product, which must fit in 64 bits.
      .longest_side = int64_t{1} << 30,
      .sides_for = [](const Lengths& sizes, uint64_t /*seed*/) {
        return std::vector{Lengths(std::vector<int64_t>(sizes.values().size(), 1)), sizes};
      }};
  return kind;
}

const std::vector<const ItemKind*>& item_kinds() {
  static const std::vector<const ItemKind*> all = [] {
    std::vector kinds{&ItemKind::lengths()};
    for (const Reference& reference : builtin_references()) {
      for (const Variant& variant : reference.variants) {
        if (std::ranges::count(kinds, variant.sizes.item) == 0) kinds.push_back(variant.sizes.item);
      }
    }
    kinds.push_back(&queries_and_keys());
    return kinds;
  }();
  return all;
}

int64_t BatchSizes::total() const {
  if (sides.size() == 1) return sides.front().total();
  int64_t sum = 0;
  for (int64_t item = 0; item < count(); ++item) sum = checked_sum(sum, size_of(item));
  return sum;
}

double BatchSizes::padded_size() const {
  double box = 1;
  for (const Lengths& side : sides) box *= static_cast<double>(side.longest());
  return box;
}

double BatchSizes::fill() const {
  const double box = padded_size();
  return box == 0 ? 1 : static_cast<double>(total()) / box / static_cast<double>(count());
}

std::vector<int64_t> BatchSizes::item_sizes() const {
  std::vector<int64_t> sizes(static_cast<size_t>(count()));
  for (int64_t item = 0; item < count(); ++item) sizes[static_cast<size_t>(item)] = size_of(item);
  return sizes;
}

BatchSizes BatchSizes::changed(
    const std::function<std::vector<int64_t>(const Lengths&)>& change) const {
  BatchSizes result = *this;
  for (Lengths& side : result.sides) side = Lengths(change(side));
  return result;
}

BatchSizes BatchSizes::picked(const std::vector<int64_t>& items) const {
  return changed([&](const Lengths& side) {
    std::vector<int64_t> some;
    some.reserve(items.size());
    for (const int64_t item : items) some.push_back(side[item]);
    return some;
  });
}

std::vector<int64_t> BatchSizes::items_by_size() const {
  // Two of these are narrow, since there may be a hundred million keys.
  struct Key {
    int64_t size;
    uint32_t first_side;
    uint32_t item;
  };
  std::vector<Key> keys;
  keys.reserve(static_cast<size_t>(count()));
  for (int64_t item = 0; item < count(); ++item) {
    keys.push_back(
        {size_of(item), static_cast<uint32_t>(sides.front()[item]), static_cast<uint32_t>(item)});
  }
  std::sort(keys.begin(), keys.end(), [](const Key& one, const Key& other) {
    return one.size != other.size ? one.size < other.size : one.first_side < other.first_side;
  });
  std::vector<int64_t> items(keys.size());
  std::ranges::transform(keys, items.begin(), &Key::item);
  return items;
}

BatchSizes BatchSizes::sorted() const {
  if (sides.size() > 1) return picked(items_by_size());
  return changed([](const Lengths& side) {
    std::vector<int64_t> values = side.values();
    boost::sort::spreadsort::integer_sort(values.begin(), values.end());
    return values;
  });
}

void BatchSizes::put_into(InputSpec& input_spec) const {
  input_spec.lengths = sides.front();
  input_spec.widths = sides.size() > 1 ? std::optional(sides[1]) : std::nullopt;
}

}  // namespace jagbench

#include "suites/reference/item_kind.h"

#include <algorithm>
#include <cmath>

#include "impl/core/random.h"

namespace jagbench {
namespace {

/// The largest is about 4:3 and the others fit inside it, some upright and some not.
std::vector<Lengths> image_sides(const Lengths& areas, uint64_t seed) {
  const auto nearest = [](double size, int64_t most) {
    return std::clamp<int64_t>(std::llround(size), 1, most);
  };
  const auto largest = static_cast<double>(areas.longest());
  const int64_t box_height = nearest(std::sqrt(0.75 * largest), INT64_MAX);
  const int64_t box_width = nearest(largest / static_cast<double>(box_height), INT64_MAX);

  Random random(seed, "aspects");
  std::vector<int64_t> heights;
  std::vector<int64_t> widths;
  // What rounding has cost so far, which the next image makes up.
  int64_t owed = 0;
  for (const int64_t wanted : areas.values()) {
    const auto area = static_cast<double>(std::max<int64_t>(wanted + owed, 1));
    const double upright = std::exp2(2 * random.uniform() - 1);
    const double height =
        std::max(std::sqrt(area * upright), std::ceil(area / static_cast<double>(box_width)));
    const bool fills_box = wanted == areas.longest();
    heights.push_back(fills_box ? box_height : nearest(height, box_height));
    widths.push_back(fills_box ? box_width
                               : nearest(area / static_cast<double>(heights.back()), box_width));
    owed += wanted - heights.back() * widths.back();
  }
  return {Lengths(std::move(heights)), Lengths(std::move(widths))};
}

}  // namespace

const ItemKind& ItemKind::lengths() {
  static const ItemKind kind{
      .name = "lengths",
      .noun = "item",
      .unit = "rows",
      .sides = {"length"},
      .sides_for = [](const Lengths& sizes, uint64_t /*seed*/) { return std::vector{sizes}; }};
  return kind;
}

const ItemKind& ItemKind::images() {
  static const ItemKind kind{.name = "image sizes",
                             .noun = "image",
                             .unit = "pixels",
                             .sides = {"height", "width"},
                             .shortest_side = 1,
                             // A larger number is an area, an id or a file's size.
                             .longest_side = int64_t{1} << 20,
                             .sides_for = image_sides};
  return kind;
}

}  // namespace jagbench

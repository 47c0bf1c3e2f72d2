#include "harness/supervisor/regression/sequential_test.h"

#include <numeric>

namespace jagbench {

void measure_until_settled(std::vector<Change>& cells, const Measurer& measurer, size_t family) {
  std::vector<size_t> open(cells.size());
  std::iota(open.begin(), open.end(), 0);
  const auto has_dropped_out = [&](size_t cell) {
    return cells[cell].base.status != Status::ok || cells[cell].next.status != Status::ok;
  };
  bool in_time = true;
  for (size_t look = 0, pairs = 0; look < kLooks.size() && in_time; ++look) {
    // A pair of every cell at a time, so that each cell's pairs meet the machine's other moods.
    for (size_t done = 0; pairs < kLooks[look] && in_time; ++pairs) {
      const size_t total = done + (kLooks[look] - pairs) * open.size();
      for (const size_t cell : open) {
        in_time = look == 0 || measurer.has_time();
        if (!in_time) break;
        if (measurer.observer) measurer.observer(look, done++, total, cells[cell]);
        measurer.add_pair(cell);
        if (has_dropped_out(cell)) cells[cell].ratio.reset();
      }
      std::erase_if(open, has_dropped_out);
    }
    family = std::max(family, open.size());
    for (const size_t cell : open) {
      cells[cell].ratio = ratio_across_pairs(
          cells[cell].log_ratios, kFamilyError / static_cast<double>(family * kLooks.size()));
    }
    std::erase_if(
        open, [&](size_t cell) { return is_settled(*cells[cell].ratio, cells[cell].threshold); });
  }
}

}  // namespace jagbench

#include "harness/supervisor/advise/boundaries.h"

#include "impl/backends/buckets.h"

namespace jagbench::advise {

Json bucket_boundaries(const BatchRunner& runner, const Dataset& dataset) {
  constexpr int64_t kMostQuantiles = 65'536;
  const BatchSizes sizes = dataset.typical_and_largest(std::min(dataset.size(), kMostQuantiles));
  const Problem problem = runner.problem_on(dataset.typical_and_largest(1));
  const bool counts_flops = !sizes.widths && work_of(problem).flops > 0;
  const auto cost = [&](Extent extent) {
    if (counts_flops) return problem.op->item_flops(problem, extent);
    return static_cast<double>(extent.rows) * static_cast<double>(sizes.widths ? extent.width : 1);
  };
  std::vector<Extent> extents;
  extents.reserve(sizes.lengths.values().size());
  for (int64_t item = 0; item < sizes.lengths.size(); ++item)
    extents.push_back({sizes.lengths[item], sizes.widths.value_or(sizes.lengths)[item]});
  const int64_t buckets = runner.setup().axes.buckets;
  const Grouping grouping = sizes.widths ? buckets_in_two_dims(extents, buckets, cost)
                                         : best_buckets(sizes.lengths, buckets, [&](int64_t rows) {
                                             return cost({rows, rows});
                                           });

  Json largest = Json::array();
  double useful = 0;
  double computed = 0;
  for (int64_t begin = 0; const int64_t end : grouping.ends) {
    Extent cover{0, 0};
    for (int64_t i = begin; i < end; ++i) {
      const Extent extent = extents[static_cast<size_t>(grouping.order[static_cast<size_t>(i)])];
      cover = {std::max(cover.rows, extent.rows), std::max(cover.width, extent.width)};
      useful += cost(extent);
    }
    computed += static_cast<double>(end - begin) * cost(cover);
    largest.push_back(sizes.widths ? Json::array({cover.rows, cover.width}) : Json(cover.rows));
    begin = end;
  }
  return {{"boundaries", largest}, {"work_fill", useful / computed}};
}

}  // namespace jagbench::advise

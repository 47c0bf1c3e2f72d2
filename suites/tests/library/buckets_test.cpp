#include "impl/backends/buckets.h"

#include <cmath>

#include "impl/core/random.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

using ItemCost = std::function<double(int64_t)>;

double cheapest(std::span<const int64_t> sorted, int64_t buckets, const ItemCost& cost) {
  if (sorted.empty()) return 0;
  double best = HUGE_VAL;
  for (size_t taken = 1; buckets > 0 && taken <= sorted.size(); ++taken) {
    best = std::min(best, static_cast<double>(taken) * cost(sorted[taken - 1]) +
                              cheapest(sorted.subspan(taken), buckets - 1, cost));
  }
  return best;
}

TEST(Buckets, CostNoMoreThanTheBestOfEveryCut) {
  Random random(2, "buckets");
  for (int trial = 0; trial < 400; ++trial) {
    const ItemCost cost = [&](int64_t rows) { return std::pow(rows, 1 + trial % 2); };
    std::vector<int64_t> lengths(static_cast<size_t>(random.below(13)));
    for (int64_t& length : lengths) length = random.below(int64_t{2} << random.below(7));
    const int64_t buckets = 1 + random.below(5);
    const Grouping grouping = best_buckets(Lengths(lengths), buckets, cost);

    std::vector<int64_t> sorted;
    sorted.reserve(grouping.order.size());
    for (const int64_t item : grouping.order) sorted.push_back(lengths[static_cast<size_t>(item)]);
    ASSERT_TRUE(std::ranges::is_sorted(sorted) && std::ranges::is_permutation(sorted, lengths));
    ASSERT_LE(std::ssize(grouping.ends), buckets);
    double total = 0;
    int64_t begin = 0;
    for (const int64_t end : grouping.ends) {
      total += static_cast<double>(end - begin) * cost(sorted.at(static_cast<size_t>(end - 1)));
      begin = end;
    }
    ASSERT_EQ(begin, std::ssize(lengths));
    ASSERT_EQ(total, cheapest(sorted, buckets, cost)) << "trial " << trial;
  }
}

TEST(Buckets, InTwoDimsSeparateShapesThatNoOneOrderWould) {
  const std::vector<Extent> shapes{{9, 2}, {2, 9}, {2, 2}, {9, 9}, {2, 9}, {9, 2}, {9, 9}, {2, 2}};
  const auto area = [](Extent extent) { return static_cast<double>(extent.rows * extent.width); };
  const Grouping grouping = buckets_in_two_dims(shapes, 8, area);
  ASSERT_THAT(grouping.ends, ElementsAre(2, 4, 6, 8));
  EXPECT_THAT(grouping.order, testing::UnorderedElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
  for (size_t i = 0; i < shapes.size(); i += 2) {
    EXPECT_EQ(shapes[grouping.order[i]].rows, shapes[grouping.order[i + 1]].rows);
    EXPECT_EQ(shapes[grouping.order[i]].width, shapes[grouping.order[i + 1]].width);
  }
  EXPECT_EQ(buckets_in_two_dims(shapes, 3, area).ends.size(), 3);
}

}  // namespace
}  // namespace jagbench

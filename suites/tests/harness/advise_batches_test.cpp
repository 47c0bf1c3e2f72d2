#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "harness/supervisor/advise/batch_work.h"
#include "harness/supervisor/advise/dataset.h"
#include "harness/supervisor/advise/memory_estimator.h"

namespace jagbench::advise {
namespace {

using testing::ElementsAre;

/// The lengths `step`, 2 `step` and so on.
BatchSizes ramp(int64_t items, int64_t step = 1) {
  std::vector<int64_t> lengths;
  for (int64_t i = items; i > 0; --i) lengths.push_back(i * step);
  return {{Lengths(lengths)}};
}

TEST(Dataset, TheWorstBatchOfASummaryRepeatsItsLargestItem) {
  EXPECT_THAT(Dataset(ramp(9), true).worst(3).sides[0].values(), ElementsAre(9, 8, 7));
  EXPECT_THAT(Dataset(ramp(9), false).worst(3).sides[0].values(), ElementsAre(9, 9, 9));
}

TEST(Dataset, TheWorstBatchOfImagesIsAsTallAndAsWideAsAny) {
  const BatchSizes images{{Lengths({90, 1, 20, 30}), Lengths({1, 80, 20, 30})},
                          &ItemKind::images()};
  const BatchSizes worst = Dataset(images, true).worst(2);
  EXPECT_THAT(worst.sides[0].values(), ElementsAre(90, 20));
  EXPECT_THAT(worst.sides[1].values(), ElementsAre(80, 20));
}

TEST(Dataset, TypicalItemsAreNeverEmpty) {
  const Dataset dataset({{Lengths({0, 0, 7, 0, 0, 3})}}, true);
  EXPECT_THAT(dataset.typical(2).sides[0].values(), ElementsAre(3, 7));
  EXPECT_EQ(dataset.item_at(0).total(), 3);
}

TEST(BatchWork, IsWhatEachLayoutHolds) {
  const BatchSizes batch{{Lengths({2, 10, 3, 5, 9})}};
  const auto held = [&](BatchLayout layout) {
    const BatchWork work = work_in(batch, layout, {.row = 1}, 2);
    return std::vector{work.launches, work.rows, work.pairs};
  };
  EXPECT_THAT(held(BatchLayout::padded), ElementsAre(1, 50, 500));
  EXPECT_THAT(held(BatchLayout::bucketed), ElementsAre(2, 35, 275));
  EXPECT_THAT(held(BatchLayout::block_masked), ElementsAre(1, 30, 300));
  EXPECT_THAT(held(BatchLayout::per_item), ElementsAre(5, 29, 219));
  EXPECT_THAT(held(BatchLayout::packed), ElementsAre(1, 29, 219));
  EXPECT_EQ(work_in(batch, BatchLayout::block_masked, {}, 1, /*whole_bins=*/false),
            work_in(batch, BatchLayout::packed, {}, 1));
}

TEST(Capacity, IsExactOnLinesCurvesAndSteps) {
  const std::vector<double (*)(double)> shapes{
      [](double items) { return 7 * items; },
      [](double items) { return 900 + items; },
      [](double items) { return 40 * std::sqrt(items); },
      [](double items) { return items * items * items / 100; },
      [](double items) { return 300 * std::ceil(items / 50); },
  };
  for (const auto shape : shapes) {
    for (const double limit : {1.0, 950.0, 1200.0, 1e9}) {
      int64_t expected = 0;
      while (expected < 999 && shape(static_cast<double>(expected + 1)) <= limit) ++expected;
      const auto bytes_of = [&](int64_t items) { return shape(static_cast<double>(items)); };
      EXPECT_EQ(largest_that_fits(bytes_of, limit, 64, 999), expected) << limit;
    }
  }
}

TEST(Capacity, AsksLittleOfALine) {
  int asked = 0;
  const auto bytes_of = [&](int64_t items) {
    return ++asked, 1e6 + 1e3 * static_cast<double>(items);
  };
  EXPECT_EQ(largest_that_fits(bytes_of, 5e7, 64, 65'536), 49'000);
  EXPECT_LE(asked, 4);
}

TEST(Capacity, TakesWhatCannotBeToldForTooMuch) {
  const auto bytes_of = [](int64_t items) {
    return items > 100 ? std::nullopt : std::optional(1.0);
  };
  EXPECT_EQ(largest_that_fits(bytes_of, 10, 64, 65'536), 100);
}

}  // namespace
}  // namespace jagbench::advise

#include "suites/reference/inner_loops.h"

#include <cmath>

#include "suites/tests/support.h"

namespace jagbench::references {
namespace {

/// Whole numbers multiply and add exactly, in any order.
TEST(InnerLoops, AProductIsExactAcrossEveryTileAndStride) {
  Random random(0, "product");
  const auto whole_numbers = [&](int64_t count) {
    std::vector<double> values(static_cast<size_t>(count));
    for (double& value : values) value = static_cast<double>(random.below(19) - 9);
    return values;
  };
  std::vector<Dims> all_sizes{{9, 0, 3}, {7, 129, 13}, {201, 3, 22}};
  for (int64_t rows = 1; rows <= 25; ++rows) {
    for (int64_t columns = 1; columns <= 9; ++columns) all_sizes.push_back({rows, 5, columns});
  }
  for (const Dims& sizes : all_sizes) {
    const int64_t rows = sizes[0];
    const int64_t depth = sizes[1];
    const int64_t columns = sizes[2];
    const std::vector<double> a = whole_numbers(rows * depth);
    const std::vector<double> b = whole_numbers(depth * columns);
    for (const bool flipped : {false, true}) {
      const Factor left = flipped ? Factor{a.data(), depth, rows, rows}.transposed()
                                  : Factor{a.data(), rows, depth, depth};
      const Factor right = flipped ? Factor{b.data(), columns, depth, depth}.transposed()
                                   : Factor{b.data(), depth, columns, columns};
      // What lies between the rows must stay as it is.
      const int64_t step = columns + (flipped ? 0 : 2);
      std::vector<double> got = whole_numbers(rows * step);
      std::vector<double> wanted = got;
      for (int64_t at = 0; at < rows * step; ++at) {
        for (int64_t i = 0; at % step < columns && i < depth; ++i)
          wanted[static_cast<size_t>(at)] += left.at(at / step, i) * right.at(i, at % step);
      }
      add_product(left, right, got.data(), step);
      EXPECT_EQ(got, wanted) << to_string(sizes);
    }
  }
}

TEST(InnerLoops, ASoftmaxIsWithinAFewRoundoffsOverTheWholeRange) {
  Random random(0, "softmax");
  for (int round = 0; round < 3000; ++round) {
    std::vector<double> scores(static_cast<size_t>(1 + round % 7));
    for (double& score : scores) score = (round % 2 == 0 ? 2 : 350) * random.uniform();
    // With a peak of 0, the distances from it are exact.
    scores[static_cast<size_t>(round) % scores.size()] = 0;
    long double total = 0;
    for (const double score : scores) total += std::exp(-2.0L * score);
    std::vector<double> got = scores;
    softmax_in_place(got.data(), std::ssize(got), -2);
    for (size_t i = 0; i < got.size(); ++i) {
      const auto wanted = static_cast<double>(std::exp(-2.0L * scores[i]) / total);
      ASSERT_NEAR(got[i], wanted, 8 * 0x1p-53 * wanted) << scores[i];
    }
  }
}

TEST(InnerLoops, ASoftmaxHidesMinusInfinityAndShowsNaN) {
  const auto softmax = [](std::vector<double> scores) {
    softmax_in_place(scores.data(), std::ssize(scores), 1);
    return scores;
  };
  EXPECT_THAT(softmax({-HUGE_VAL, 3, -1e30, -800, 3}), ElementsAre(0, 0.5, 0, 0, 0.5));
  EXPECT_THAT(softmax({-HUGE_VAL, -HUGE_VAL}), ElementsAre(0, 0));
  EXPECT_THAT(softmax({1, NAN, 2, 3, 4}), testing::Each(testing::IsNan()));
  EXPECT_THAT(softmax({1, HUGE_VAL}), testing::Each(testing::IsNan()));
}

}  // namespace
}  // namespace jagbench::references

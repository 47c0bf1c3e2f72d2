#include "impl/kernels/cpu/schedule.h"

#include "impl/core/random.h"
#include "suites/tests/support.h"

namespace jagbench::cpu {
namespace {

struct Shares {
  std::vector<Piece> pieces;
  std::vector<double> costs;
};

Shares share_out(const std::vector<int64_t>& lengths, const Cost& cost, const Threads& threads) {
  std::vector<int64_t> offsets{0};
  std::partial_sum(lengths.begin(), lengths.end(), std::back_inserter(offsets));
  const Segments segments{.count = std::ssize(lengths), .offsets = offsets.data()};
  const Schedule schedule(segments, cost, threads);
  Shares shares;
  for (int part = 0; part < schedule.parts(); ++part) {
    double& total = shares.costs.emplace_back();
    schedule.for_each_piece(part, [&](const Piece& piece) {
      shares.pieces.push_back(piece);
      total += static_cast<double>(piece.size()) * cost.unit_ns + cost.segment_ns;
    });
  }
  return shares;
}

/// The pieces, in order, are each unit of each segment exactly once.
void expect_cover(const std::vector<Piece>& pieces, const std::vector<int64_t>& lengths,
                  int64_t units_per_row) {
  int64_t segment = 0;
  int64_t unit = 0;
  for (const Piece& piece : pieces) {
    const int64_t units = lengths.at(static_cast<size_t>(segment)) * units_per_row;
    ASSERT_EQ(std::pair(piece.segment, piece.begin), std::pair(segment, unit));
    ASSERT_EQ(piece.whole, piece.size() == units);
    ASSERT_TRUE(piece.size() > 0 || units == 0);
    unit = piece.end == units ? 0 : piece.end;
    segment += piece.end == units ? 1 : 0;
  }
  ASSERT_EQ(segment, std::ssize(lengths));
}

TEST(Schedule, CoversEveryRowOnce) {
  Random random(1, "schedule");
  for (int trial = 0; trial < 3000; ++trial) {
    std::vector<int64_t> lengths(static_cast<size_t>(random.below(9)));
    for (int64_t& length : lengths) length = random.below(int64_t{1} << random.below(9));
    const Cost cost{.unit_ns = 0.1 + 5 * random.uniform(),
                    .units_per_row = random.below(3) * 19 + 1};
    const Threads threads{static_cast<int>(1 + random.below(16)), 1};
    ASSERT_NO_FATAL_FAILURE(
        expect_cover(share_out(lengths, cost, threads).pieces, lengths, cost.units_per_row))
        << "trial " << trial;
  }
}

TEST(Schedule, OneHugeItemAndManyTinyOnesBothUseEveryThread) {
  std::vector<int64_t> mixed(50000, 1);
  mixed[20000] = 400000;
  for (const auto& lengths :
       {std::vector<int64_t>{1000000}, std::vector<int64_t>(100000, 1), mixed}) {
    const std::vector<double> costs = share_out(lengths, {.unit_ns = 2}, {8}).costs;
    ASSERT_EQ(costs.size(), 8);
    EXPECT_LT(std::ranges::max(costs) / std::ranges::min(costs), 1.07);
  }
}

TEST(Schedule, LittleWorkWakesNoThread) {
  EXPECT_EQ(share_out({10, 20}, {.unit_ns = 2}, {8}).costs.size(), 1);
}

TEST(Schedule, CountsPast32Bits) {
  const std::vector<int64_t> lengths{int64_t{3} << 32, 5, int64_t{1} << 33};
  expect_cover(share_out(lengths, {.unit_ns = 1, .units_per_row = 64}, {7}).pieces, lengths, 64);
}

}  // namespace
}  // namespace jagbench::cpu

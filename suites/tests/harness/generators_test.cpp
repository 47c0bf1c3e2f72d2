#include "harness/supervisor/sizes/generators.h"

#include <map>

#include "harness/supervisor/sizes/size_source.h"
#include "harness/supervisor/sizes/workloads.h"
#include "impl/core/named.h"
#include "suites/embedded.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

Lengths generate(const char* name, int64_t batch, int64_t rows, std::optional<double> fill,
                 uint64_t seed = 0) {
  return generate_lengths(get_named(generators(), name, "generator"), batch, rows, fill, seed);
}

std::vector<int64_t> sorted(const Lengths& lengths) {
  std::vector<int64_t> values = lengths.values();
  std::ranges::sort(values);
  return values;
}

TEST(Generators, ServeAKindOfItemThatTheyHaveNeverSeen) {
  const ItemKind clips{
      .name = "clips",
      .noun = "clip",
      .unit = "patches",
      .sides = {"frames", "patches"},
      .sides_for = [](const Lengths& sizes, uint64_t /*seed*/) {
        std::vector<int64_t> frames = sizes.values();
        for (int64_t& count : frames) count /= 4;
        return std::vector{Lengths(frames), Lengths(std::vector<int64_t>(frames.size(), 4))};
      }};
  const BatchSizes batch =
      SizeSource("zipf").draw({.items = 16, .rows = 16'000, .fill = 0.25, .kind = &clips});
  EXPECT_EQ(batch.kind, &clips);
  EXPECT_NEAR(static_cast<double>(batch.total()), 16'000, 64);
  EXPECT_NEAR(batch.fill(), 0.25, 0.005);
  EXPECT_EQ(batch.sorted().size_of(15), 4 * batch.sides[0].longest());
}

TEST(Generators, MakeImagesAtAFillOfThePaddedArea) {
  constexpr int64_t kPixels = 64 * 40000;
  for (const char* name : {"lognormal", "zipf", "bimodal", "one-outlier"}) {
    for (const double fill : {1.0, 0.7, 0.25, 0.05}) {
      const BatchSizes images = generate(get_named(generators(), name, "generator"),
                                         ItemKind::images(), 64, kPixels, fill, 0);
      SCOPED_TRACE(fmt::format("{} at {}", name, fill));
      int64_t pixels = 0;
      for (int64_t i = 0; i < 64; ++i) pixels += images.sides[0][i] * images.sides[1][i];
      EXPECT_NEAR(pixels, kPixels, 0.005 * kPixels);
      EXPECT_NEAR(static_cast<double>(pixels) /
                      (64 * images.sides[0].longest() * images.sides[1].longest()),
                  fill, 0.02 * fill);
      EXPECT_GE(sorted(images.sides[0]).front(), 1);
    }
  }
  EXPECT_THROW(generate(generators().front(), ItemKind::images(), 2, 10, 1, 0), Unreachable);
}

TEST(Generators, ReachTheFillAndKeepTheRows) {
  for (const char* name : {"lognormal", "zipf", "bimodal", "one-outlier", "uniform"}) {
    for (const double fill : {1.0, 0.9, 0.75, 0.55, 0.25, 0.1, 0.02}) {
      if (fill < 0.5 && std::string(name) == "uniform") continue;
      const Lengths lengths = generate(name, 256, 32768, fill);
      SCOPED_TRACE(fmt::format("{} at {}", name, fill));
      EXPECT_EQ(lengths.size(), 256);
      EXPECT_EQ(lengths.total(), 32768);
      EXPECT_GE(sorted(lengths).front(), 1);
      EXPECT_NEAR(lengths.fill(), fill, 0.005 * fill);
    }
  }
}

TEST(Generators, KeepTheRowsOfAnySmallBatch) {
  for (const Generator& generator : generators()) {
    for (int64_t batch = 1; batch <= 9; ++batch) {
      for (const int64_t rows : {batch, batch + 1, 3 * batch + 2, 1000 * batch}) {
        const Lengths lengths = generate(generator.name.c_str(), batch, rows, std::nullopt);
        ASSERT_EQ(std::pair(lengths.size(), lengths.total()), std::pair(batch, rows));
        ASSERT_GE(sorted(lengths).front(), 1);
      }
    }
  }
}

TEST(Generators, HaveTheShapesThatTheyAreNamedFor) {
  EXPECT_EQ(generate("constant", 100, 9600, std::nullopt).values(), std::vector<int64_t>(100, 96));
  const auto outlier = sorted(generate("one-outlier", 64, 8192, 0.1));
  EXPECT_LE(outlier[62] - outlier[0], 1);
  const auto uniform = sorted(generate("uniform", 101, 30300, 0.75));
  EXPECT_NEAR(static_cast<double>(uniform[25]), 250, 3);
  const auto zipf = sorted(generate("zipf", 64, 64000, 0.1));
  const auto ratio = [&](size_t rank) {
    return static_cast<double>(zipf[64 - rank]) / static_cast<double>(zipf[64 - 2 * rank]);
  };
  EXPECT_NEAR(ratio(1), ratio(8), 0.02);
  const auto bimodal = sorted(generate("bimodal", 64, 8192, 0.25));
  EXPECT_GT(bimodal[56], bimodal[63] * 3 / 4);
  EXPECT_LT(bimodal[55], bimodal[63] / 4);
}

TEST(Generators, SayWhatTheyCanReachInstead) {
  const auto unreachable = [](const char* ending) {
    return testing::ThrowsMessage<Unreachable>(testing::EndsWith(ending));
  };
  EXPECT_THAT([] { generate("constant", 64, 8192, 0.5); }, unreachable("the nearest is 1"));
  EXPECT_THAT([] { generate("uniform", 64, 8192, 0.1); }, unreachable("the nearest is 0.502"));
  EXPECT_THAT([] { generate("one-outlier", 4, 400, 0.01); }, unreachable("the nearest is 0.252"));
  EXPECT_THAT([] { generate("zipf", 4, 3, 0.5); }, unreachable("4 items a row"));
}

TEST(Generators, ASeedAlwaysGivesTheSameLengths) {
  EXPECT_THAT(generate("lognormal", 6, 300, 0.4, 7).values(), ElementsAre(44, 125, 31, 11, 21, 68));
  EXPECT_NE(generate("lognormal", 6, 300, 0.4, 8).values(),
            generate("lognormal", 6, 300, 0.4, 7).values());
}

TEST(Workloads, EveryShippedFileIsListedAndWhole) {
  EXPECT_THAT(names_of(workloads()),
              testing::UnorderedElementsAreArray(names_of(embedded_workloads())));
  const std::map<std::string, size_t> exact{{"chat-sft", 6144},          {"coco-images-32", 32},
                                            {"proteins-nodes-256", 256}, {"resnet50-params", 161},
                                            {"ud-ewt-256", 256},         {"vit-b16-params", 152},
                                            {"wikipedia-bert-32", 32},   {"moe-experts", 64}};
  for (const Workload& workload : workloads()) {
    EXPECT_EQ(sizes_of(workload).sides[0].size(),
              exact.contains(workload.name) ? exact.at(workload.name) : 1024);
  }
}

TEST(Workloads, ABatchHasTheSourcesMeanInAnyOrder) {
  const SizeSource source("wikipedia-bert");
  const Lengths all = source.draw({std::nullopt}).sides[0];
  const Lengths batch = source.draw({.items = 32, .seed = 1}).sides[0];
  EXPECT_NEAR(static_cast<double>(batch.total()) / 32, static_cast<double>(all.total()) / 1024, 2);
  EXPECT_FALSE(std::ranges::is_sorted(batch.values()));
  EXPECT_EQ(sorted(batch), sorted(source.draw({.items = 32, .seed = 2}).sides[0]));
}

}  // namespace
}  // namespace jagbench

#include "impl/core/concatenation.h"

#include "impl/backends/call.h"
#include "impl/core/named.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

/// Rows (0, 1), (2, 3); then (10, 12), (11, 13); then (20, 21) three times.
std::vector<Tensor> mixed_members() {
  return {counting({2, 2}), counting({0, 2}), counting({2, 2}, 10).transpose(0, 1),
          counting({1, 2}, 20).expand({3, 2})};
}

TEST(Concatenation, HasTheJoinedShapeAndCanBeIndexed) {
  const Concatenation joined(mixed_members());
  EXPECT_EQ(joined.shape(), (Dims{7, 2}));
  EXPECT_THAT(joined[2].to_doubles(), ElementsAre(10, 12));
  EXPECT_EQ(joined.at({6, 1}), 21);
  EXPECT_THAT(joined.materialise().to_doubles(),
              ElementsAre(0, 1, 2, 3, 10, 12, 11, 13, 20, 21, 20, 21, 20, 21));
  EXPECT_THAT(refusal_of([&] { joined[7]; }), HasSubstr("no entry 7"));
}

TEST(Concatenation, CanBeSlicedAlongAnyDim) {
  const Concatenation joined(mixed_members());
  EXPECT_THAT(joined.narrow(0, 1, 4).narrow(1, 1, 1).materialise().to_doubles(),
              ElementsAre(3, 12, 13, 21));
  EXPECT_EQ(joined.narrow(0, 3, 1)[0].data(), joined[3].data());
  EXPECT_EQ(joined.narrow(0, 7, 0).shape(), (Dims{0, 2}));
}

TEST(Concatenation, JoinsAlongAnyDimAndNamesAMemberThatDoesNotFit) {
  const Concatenation wide({counting({2, 1}), counting({2, 2}, 10)}, 1);
  EXPECT_THAT(wide.materialise().to_doubles(), ElementsAre(0, 10, 11, 1, 12, 13));
  EXPECT_THAT(refusal_of([] {
                Concatenation({counting({2, 1}), counting({2, 2})});
              }),
              HasSubstr("item 1 is (2, 2)"));
}

TEST(Concatenation, ShowsLaterWritesAndKeepsItsMembersAlive) {
  const Allocator allocator;
  Tensor member = Tensor::empty({1000}, DType::f32, allocator);
  const Concatenation joined({counting({2}), member});
  member.data_as<float>()[5] = 42;
  member = {};
  EXPECT_EQ(allocator.live().values, 4000);
  EXPECT_EQ(joined.at({7}), 42);
}

TEST(Concatenation, AGigabyteOfMembersCostsOnlyTheTable) {
  const Allocator allocator;
  std::vector<Tensor> members(16);
  for (Tensor& member : members) member = Tensor::empty({65536, 256}, DType::f32, allocator);
  ASSERT_EQ(allocator.peak().total(), int64_t{1} << 30);
  const Concatenation joined(members, 0, allocator);
  EXPECT_EQ(joined.narrow(0, 1000, 900000).shape(), (Dims{900000, 256}));
  EXPECT_EQ(allocator.peak().values, int64_t{1} << 30);
  EXPECT_GT(allocator.peak().workspace, 0);
  EXPECT_LT(allocator.peak().workspace, 8192);
}

TEST(Concatenation, FeedsLoopAndForeachWithoutACopy) {
  for (const char* name : {"loop", "foreach"}) {
    std::vector<Tensor> members = mixed_members();
    members.push_back(counting({1, 2}, 1).expand({1000000, 2}));
    const Values inputs{{"x", Concatenation(members).members()}};
    const Context context{Allocator()};
    const auto execution =
        get_named(builtin_backends(), name, "backend")
            .start(make_problem(get_named(builtin_ops(), "sum", "op"), describe(inputs)), context);
    execution->load(inputs);
    execution->plan();
    members[0].data_as<float>()[0] = 100;
    execution->run();
    EXPECT_THAT(execution->outputs()[0].dense().to_doubles(),
                ElementsAre(102, 4, 0, 0, 21, 25, 60, 63, 1e6, 2e6));
    EXPECT_LT(context.allocator.peak().total(), 16384);
  }
}

TEST(Concatenation, WritesThroughToMembersThatDoNotOverlap) {
  const Tensor matrix = counting({2, 4});
  Concatenation({matrix.narrow(1, 2, 2), matrix.narrow(1, 0, 2)}).copy_from(counting({4, 2}, 10));
  EXPECT_THAT(matrix.to_doubles(), ElementsAre(14, 15, 10, 11, 16, 17, 12, 13));
}

TEST(Concatenation, RefusesToWriteOverlappingElementsAndWritesNothing) {
  const Concatenation expanded(mixed_members());
  EXPECT_THAT(refusal_of([&] {
                expanded.copy_from(counting({7, 2}, 50));
              }),
              HasSubstr("elements of member 3 share memory"));
  EXPECT_EQ(expanded.at({0, 0}), 0);

  const Tensor matrix = counting({2, 4});
  const Concatenation sharing({matrix.narrow(1, 0, 2), counting({1, 2}), matrix.narrow(1, 1, 2)});
  EXPECT_THAT(refusal_of([&] {
                sharing.copy_from(counting({5, 2}));
              }),
              HasSubstr("members 0 and 2 share memory"));
  const Tensor windows = counting({9}).as_strided({3, 3}, {2, 2});
  EXPECT_THAT(refusal_of([&] { copy(counting({3, 3}), windows); }), HasSubstr("share memory"));
}

}  // namespace
}  // namespace jagbench

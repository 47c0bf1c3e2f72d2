#include "impl/core/copies.h"

#include "suites/tests/support.h"

namespace jagbench {
namespace {

/// (2, 2, j), with a first offset of 1 and holes.
Ragged awkward() {
  return Ragged::packed(counting({7, 2}), indices({1, 4, 7}), indices({1, 2})).transpose(1, 2);
}

void expect_same_layout(const Ragged& copy, const Ragged& original) {
  EXPECT_NE(&copy.values().storage(), &original.values().storage());
  EXPECT_EQ(copy.offsets().to_doubles(), original.offsets().to_doubles());
  EXPECT_EQ(copy.lengths().to_doubles(), original.lengths().to_doubles());
  EXPECT_EQ(copy.values().strides(), original.values().strides());
  EXPECT_EQ(copy.ragged_dim(), original.ragged_dim());
}

TEST(Copies, CloneAndEmptyLikePreserveTheLayout) {
  const Ragged batch = awkward();
  expect_same_layout(empty_like(batch), batch);
  expect_same_layout(clone(batch), batch);
  EXPECT_EQ(contents(clone(batch)), contents(batch));
  const Ragged list = clone(batch.unbind());
  EXPECT_FALSE(list.is_packed());
  EXPECT_EQ(list.item(1).strides(), (Dims{1, 2}));
}

TEST(Copies, CloneIsContiguousOnRequest) {
  for (const Ragged& batch : {awkward(), awkward().unbind()}) {
    const Ragged compact = clone(batch, MemoryFormat::contiguous);
    EXPECT_TRUE(compact.is_contiguous());
    EXPECT_EQ(compact.values().shape(), (Dims{2, 3}));
    EXPECT_EQ(compact.ragged_dim(), 2);
    EXPECT_EQ(contents(compact), contents(batch));
    EXPECT_EQ(contiguous(compact).values().data(), compact.values().data());
  }
}

TEST(Copies, SeveralRaggedDimsBecomeOneStorage) {
  const Ragged scores = Ragged::list({counting({2, 2}), counting({3, 3}).transpose(0, 1)});
  EXPECT_FALSE(scores.is_contiguous());
  EXPECT_TRUE(contiguous(scores).is_contiguous());
  EXPECT_EQ(contents(contiguous(scores)), contents(scores));
}

TEST(Copies, ACloneOfAContiguousListIsContiguous) {
  const Ragged scores = contiguous(Ragged::list({counting({2, 3}), counting({4, 5})}));
  EXPECT_TRUE(clone(scores).is_contiguous());
  EXPECT_TRUE(to(scores, {.dtype = DType::f16}).is_contiguous());
}

TEST(Copies, ABatchOfNoItemsKeepsItsDType) {
  const Ragged batch = to(awkward(), {.dtype = DType::bf16});
  for (const Ragged& none : {batch.slice(0, 0), batch.unbind().slice(0, 0)}) {
    EXPECT_EQ(none.unbind().dtype(), DType::bf16);
    EXPECT_EQ(clone(none).dtype(), DType::bf16);
    EXPECT_EQ(clone(none, MemoryFormat::contiguous).dtype(), DType::bf16);
  }
}

TEST(Copies, ToReturnsTheSameStorageWhenNothingChanges) {
  const Ragged batch = awkward();
  const ToOptions same{.dtype = DType::f32, .device = Device::cpu, .non_blocking = true};
  EXPECT_EQ(to(batch, same).values().data(), batch.values().data());
  expect_same_layout(to(batch, {.copy = true}), batch);
}

TEST(Copies, ToKeepsOffsetsHolesAndTheRaggedDim) {
  const Ragged batch = awkward();
  const Ragged narrow = to(batch, {.dtype = DType::bf16});
  expect_same_layout(narrow, batch);
  EXPECT_EQ(narrow.dtype(), DType::bf16);
  EXPECT_EQ(contents(narrow), contents(batch));

  const Ragged meta = to(batch, {.device = Device::meta});
  expect_same_layout(meta, batch);
  EXPECT_EQ(meta.device(), Device::meta);
  EXPECT_THAT(refusal_of([&] { to(meta, {.device = Device::cpu}); }), HasSubstr("no elements"));
  EXPECT_EQ(to(Ragged(), {.dtype = DType::f16}).dtype(), DType::f16);
}

TEST(Copies, ACopyOntoItsOwnSourceReadsBeforeItWrites) {
  const Ragged batch = Ragged::packed(counting({3}), indices({0, 1, 2, 3}));
  copy(batch.slice(0, 2), batch.slice(1, 3));
  EXPECT_EQ(contents(batch), (Items{{0}, {0}, {1}}));
}

}  // namespace
}  // namespace jagbench

#include "harness/worker/check/backend_instance.h"

#include "harness/worker/check/case.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

struct Footprint {
  MemoryUse memory;
  int64_t launches;
};

Footprint footprint(const char* backend, const char* op, std::vector<int64_t> lengths,
                    Timing timing = Timing::op, Layout layout = Layout::contiguous) {
  const Catalog catalog;
  const Case test =
      make_case(catalog, {.op = op, .lengths = Lengths(std::move(lengths)), .dim = 250});
  BackendInstance instance(catalog.backend(backend), *test.problem, {Allocator(), {}, 2}, timing,
                           layout, test.given->inputs);
  EXPECT_EQ(instance.checked_call(test.given->inputs, test.given->expectation).fault, std::nullopt);
  return {instance.memory(), instance.launches().value()};
}

constexpr int64_t kRowBytes = 1000;

TEST(BackendInstance, EachStrategyPaysForItsOwnPaddingAndLaunches) {
  struct Bill {
    const char* backend;
    int64_t padding_rows;
    int64_t launches;
  };
  for (const Bill& bill :
       {Bill{"padded", 106, 1}, Bill{"bucketed", 10, 2}, Bill{"loop", 0, 4}, Bill{"foreach", 0, 1},
        Bill{"jagged", 0, 1}, Bill{"block-masked", 6, 1}}) {
    const Footprint found = footprint(bill.backend, "relu", {2, 50, 1, 41});
    SCOPED_TRACE(bill.backend);
    EXPECT_EQ(found.memory.values, kRowBytes * 2 * 94);
    EXPECT_EQ(found.memory.padding, kRowBytes * 2 * bill.padding_rows);
    EXPECT_LT(found.memory.workspace, 2000);
    EXPECT_EQ(found.launches, bill.launches);
  }
}

TEST(BackendInstance, HolesCountAsPaddingForThoseWhoKeepThem) {
  EXPECT_EQ(footprint("jagged", "sum", {8, 8}, Timing::op, Layout::holes).memory.padding,
            6 * kRowBytes);
  EXPECT_EQ(footprint("padded", "sum", {8, 8}, Timing::op, Layout::holes).memory.padding, 0);
}

TEST(BackendInstance, EndToEndHoldsTheListAsWellAsAnyCopyOfIt) {
  EXPECT_EQ(footprint("jagged", "relu", {4, 6}, Timing::end_to_end).memory.values, 30 * kRowBytes);
  EXPECT_EQ(footprint("foreach", "relu", {4, 6}, Timing::end_to_end).memory.values, 20 * kRowBytes);
}

MemoryUse predicted(const char* backend, const InputSpec& input_spec) {
  const Catalog catalog;
  return BackendInstance::predict_memory(
      catalog.backend(backend),
      problem_of(input_spec, catalog.op(input_spec.op), catalog.reference(input_spec.op)),
      {Allocator(), {2}, 2}, Timing::op, Layout::contiguous);
}

TEST(BackendInstance, AttentionsWorkspaceDoesNotGrowWithTheSquareOfAnItem) {
  const auto memory = [](int64_t rows, Pass pass) {
    return predicted("jagged", {.op = "attention",
                                .pass = pass,
                                .lengths = Lengths({rows}),
                                .dim = 256,
                                .size_axes = {{"heads", 4}, {"kv_heads", 4}}});
  };
  EXPECT_EQ(memory(16384, Pass::forward).values, 4 * 16384 * 1024);
  EXPECT_EQ(memory(16384, Pass::forward).workspace, memory(1024, Pass::forward).workspace);
  EXPECT_LT(memory(16384, Pass::forward).workspace, 1 << 20);
  EXPECT_LT(memory(16384, Pass::backward).workspace, memory(16384, Pass::backward).values / 4);
}

TEST(BackendInstance, ImagesArePaddedInBothDimsAndBucketedByShape) {
  const InputSpec upright_and_flat{.op = "resize",
                                   .dtype = DType::u8,
                                   .lengths = Lengths({10, 20, 10, 20}),
                                   .widths = Lengths({20, 10, 20, 10})};
  EXPECT_EQ(predicted("padded", upright_and_flat).padding, 4 * (400 - 200) * 3);
  EXPECT_EQ(predicted("bucketed", upright_and_flat).padding, 0);
}

TEST(BackendInstance, AnUpdateInPlaceHasNoSecondCopyAndStartsAfreshInEachCheck) {
  const Catalog catalog;
  const Case test = make_case(catalog, {.op = "adamw", .lengths = Lengths({4, 6}), .dim = 250});
  EXPECT_EQ(footprint("jagged", "adamw", {4, 6}).memory.values, 4 * 10 * kRowBytes);
  for (const Backend& backend : catalog.backends) {
    if (!is_tested_on(backend, *test.problem)) continue;
    for (const Timing timing : {Timing::op, Timing::end_to_end}) {
      BackendInstance instance(backend, *test.problem, {Allocator()}, timing, Layout::contiguous,
                               test.given->inputs);
      instance.call();
      instance.call();
      EXPECT_EQ(instance.checked_call(test.given->inputs, test.given->expectation).fault,
                std::nullopt)
          << backend.name;
    }
  }
}

TEST(BackendInstance, ADryRunPredictsThePeakToTheByte) {
  const Catalog catalog;
  for (const Op& op : catalog.ops) {
    const Case test = make_case(
        catalog, {.op = op.name,
                  .dtype = catalog.reference(op.name).variants.front().dtype_for(DType::f32),
                  .pass = op.has(Pass::train) ? Pass::train : Pass::forward,
                  .lengths = Lengths({7, 0, 30, 2}),
                  .dim = 20});
    for (const Backend& backend : catalog.backends) {
      if (!is_tested_on(backend, *test.problem)) continue;
      for (const auto& [timing, layout] : {std::pair(Timing::op, Layout::contiguous),
                                           {Timing::op, Layout::transposed},
                                           {Timing::op, Layout::holes},
                                           {Timing::end_to_end, Layout::contiguous},
                                           {Timing::end_to_end, Layout::transposed}}) {
        const Context context{Allocator(), {2}};
        BackendInstance instance(backend, *test.problem, context, timing, layout,
                                 test.given->inputs);
        instance.call();
        EXPECT_EQ(BackendInstance::predict_memory(backend, *test.problem, context, timing, layout)
                      .total(),
                  instance.memory().total())
            << op.name << " on " << backend.name;
      }
    }
  }
}

}  // namespace
}  // namespace jagbench

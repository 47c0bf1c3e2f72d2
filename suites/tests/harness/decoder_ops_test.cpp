// Windows, paged caches, experts and decoder layers: what they refuse, and the inputs and bounds
// that they are checked with.
#include <cmath>
#include <set>

#include "harness/worker/check/case.h"
#include "impl/backends/call.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

Value ragged_counting(const char* name, const std::vector<Dims>& shapes) {
  std::vector<Tensor> items;
  items.reserve(shapes.size());
  for (const Dims& shape : shapes) items.push_back(counting(shape));
  return {name, Ragged::list(items)};
}

void expect_refused_everywhere(const char* name, const Values& inputs, const Params& params,
                               const std::string& cause) {
  for (const Backend& backend : builtin_backends()) {
    EXPECT_EQ(refusal_of([&] { call(backend, op(name), inputs, {.params = params}); }),
              std::string(name) + ": " + cause)
        << backend.name;
  }
}

TEST(DecoderOps, AWindowIsWholeAndNeedsCausal) {
  const Values qkv{ragged_counting("q", {{2, 1, 4}}), ragged_counting("k", {{2, 1, 4}}),
                   ragged_counting("v", {{2, 1, 3}})};
  expect_refused_everywhere("attention", qkv, {{"window", 5.0}},
                            "a window of 5 needs causal to be true");
  for (const double window : {0.0, -1.0, 2.5}) {
    expect_refused_everywhere(
        "attention", qkv, {{"causal", true}, {"window", window}},
        fmt::format("window must be a whole number from 1 to 9007199254740992, got {}", window));
  }
}

TEST(DecoderOps, PagesAndLengthsMustLieInTheCache) {
  const auto expect = [](const std::vector<int64_t>& pages, const std::vector<int64_t>& keys,
                         const char* cause) {
    expect_refused_everywhere("paged_attention",
                              {ragged_counting("q", {{1, 2, 4}, {1, 2, 4}}),
                               {"k_cache", counting({3, 8, 1, 4})},
                               {"v_cache", counting({3, 8, 1, 4})},
                               {"pages", Ragged::list({indices({0}), indices(pages)})},
                               {"kv_lengths", indices(keys)}},
                              {}, cause);
  };
  expect({1, 3}, {8, 9}, "pages holds 3 in item 1, row 1, outside [0, 3)");
  // Even a page that holds none of the item's keys.
  expect({1, -1}, {8, 2}, "pages holds -1 in item 1, row 1, outside [0, 3)");
  expect({1, 2}, {8, 17},
         "kv_lengths holds 17 for item 1, whose 2 pages of 8 rows hold from 0 to 16");
  expect({1, 2}, {-1, 16},
         "kv_lengths holds -1 for item 0, whose 1 pages of 8 rows hold from 0 to 8");
  expect({1, 2}, {8}, "kv_lengths must be i64 (2), got i64 (1)");
}

TEST(DecoderOps, EachItemNeedsAnExpert) {
  expect_refused_everywhere("expert_mlp",
                            {ragged_counting("x", {{1, 4}, {0, 4}, {2, 4}}),
                             {"gate_weight", counting({2, 5, 4})},
                             {"up_weight", counting({2, 5, 4})},
                             {"down_weight", counting({2, 4, 5})}},
                            {}, "gate_weight must have the shape (3, 5, 4), got (2, 5, 4)");
}

TEST(DecoderOps, ALayersHeadsAreEvenAndDivideIntoGroups) {
  const auto expect = [](double heads, int64_t keys, const char* cause) {
    Values inputs{ragged_counting("x", {{2, 12}})};
    for (const char* name : {"norm1_weight", "norm2_weight"})
      inputs.push_back({name, counting({12})});
    for (const char* name : {"k_weight", "v_weight"})
      inputs.push_back({name, counting({keys, 12})});
    for (const char* name : {"q_weight", "out_weight", "gate_weight", "up_weight", "down_weight"})
      inputs.push_back({name, counting({12, 12})});
    expect_refused_everywhere("decoder_layer", inputs, {{"heads", heads}}, cause);
  };
  expect(4, 12, "the head size must be even, since columns turn in pairs, got 3");
  expect(5, 12, "5 heads do not divide the width 12");
  expect(3, 8, "k_weight has 8 rows, which are not heads of 4 that the 3 heads of q divide among");
}

/// What the inputs that a variant makes up do with their cache.
struct CacheCensus {
  explicit CacheCensus(const Variant& variant) {
    const Catalog catalog;
    const InputSpec input_spec{.op = "paged_attention",
                               .variant = variant.name,
                               .lengths = Lengths({1, 3, 1, 0}),
                               .dim = 2,
                               .widths = Lengths({200, 131, 70, 0})};
    const Values inputs =
        make_inputs(input_spec, catalog.problem(input_spec), catalog.reference(input_spec.op));
    const Tensor& cache = get_named(inputs, "v_cache", "input").dense();
    const int64_t page_size = cache.shape()[1];
    std::set<int64_t> used_pages;
    std::set<int64_t> used_slots;
    for (int64_t item = 0; item < 4; ++item) {
      const std::vector<double> pages =
          get_named(inputs, "pages", "input").tensor(item).to_doubles();
      shuffled = shuffled ||
                 !(std::ranges::is_sorted(pages) || std::ranges::is_sorted(pages, std::greater()));
      for (int64_t key = 0; key < (*input_spec.widths)[item]; ++key) {
        const auto page = static_cast<int64_t>(pages.at(static_cast<size_t>(key / page_size)));
        used_pages.insert(page);
        shared = !used_slots.insert(page * page_size + key % page_size).second || shared;
      }
    }
    spare = std::ssize(used_pages) < cache.shape()[0];
    const std::vector<double> values = cache.to_doubles();
    const int64_t slots = cache.shape()[0] * page_size;
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (std::isnan(values[static_cast<size_t>(i)]))
        (used_slots.contains(i / (std::ssize(values) / slots)) ? used_nan : unused_nan) = true;
    }
  }

  bool shuffled = false;
  bool shared = false;
  bool spare = false;
  bool used_nan = false;
  bool unused_nan = false;
};

/// A sweep takes the first variant, whose bytes would be miscounted if pages were shared.
TEST(DecoderOps, EachPagedVariantHasTheCacheThatItsNameSays) {
  for (const Variant& variant : get_named(builtin_references(), "paged_attention", "op").variants) {
    SCOPED_TRACE(variant.name);
    const CacheCensus census(variant);
    const auto says = [&](const char* word) {
      return variant.name.find(word) != std::string::npos;
    };
    EXPECT_TRUE(census.shuffled);
    EXPECT_FALSE(census.used_nan);
    EXPECT_EQ(census.shared, says("shared"));
    EXPECT_EQ(census.spare, says("spare"));
    EXPECT_EQ(census.unused_nan, says("NaN"));
  }
}

/// A staged bound is lifted where its errors grow too large, and then nothing is checked.
TEST(DecoderOps, ASweepsResultsAllHaveABoundInBf16) {
  const Catalog catalog;
  for (const char* name : {"expert_mlp", "decoder_layer", "paged_attention"}) {
    const Case test = make_case(catalog,
                                {.op = name,
                                 .dtype = DType::bf16,
                                 .lengths = Lengths({70, 3}),
                                 .dim = 128,
                                 .size_axes = {{"heads", 2}}},
                                Judge::one_call);
    EXPECT_EQ(test.given.value().expectation.compared_share(), 1) << name;
  }
}

}  // namespace
}  // namespace jagbench

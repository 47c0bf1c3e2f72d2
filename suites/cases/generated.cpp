#include "suites/cases/generated.h"

#include <fmt/core.h>
#include <vector>
#include "impl/core/named.h"
#include "suites/cases/patterns.h"
#include "suites/cases/real_sizes.h"
#include "suites/cases/shape.h"

namespace jagbench {
namespace {

Shape masked_rows(int64_t rows, int64_t dim) {
  return {fmt::format("runs of -inf in {} rows", rows), {rows, 130}, dim, "masked runs"};
}

Shape masked_columns(int64_t dim) {
  return {fmt::format("runs of -inf in {} columns", dim), {kMaskedLines, 2}, dim, "masked runs"};
}

std::vector<Shape> masked_shapes(const Op& op, const Reference& reference, const Variant& variant,
                                 Device device) {
  // A plug-in's op may be a softmax along either dim. Its items stay short, because in another op,
  // such as a rotation, rounding at a late position could decide the sign of an infinity.
  if (!op.plugin.empty()) {
    if (variant.inputs({.dim = kMaskedLines}).front().shape != Dims{kMaskedLines}) return {};
    return {masked_rows(past(128), kMaskedLines), masked_columns(past(4096) + 1)};
  }
  // The longer run covers whole tiles of up to 16,384, at the start of a line.
  const int64_t longer = past(device == Device::cuda_sim ? 1024 : 16384) + 1;
  if (reference.softmax == Softmax::over_rows)
    return {masked_rows(past(256), 64), masked_rows(longer, kMaskedLines)};
  if (reference.softmax == Softmax::over_columns)
    return {masked_columns(past(256)), masked_columns(longer)};
  return {};
}

std::vector<Shape> low_shapes(const Reference& reference, const InputSpec& base) {
  if (reference.softmax == Softmax::none) return {};
  const bool scores = reference.softmax == Softmax::of_scores;
  std::vector<std::string> levels{"logits below -5e4", "logits below -1e9", "logits below -1e30"};
  if (scores) levels = {"scores below -1e5", "scores below -1e9", "scores below -1e30"};
  // The inputs of the deeper levels do not fit f16.
  if (base.dtype == DType::f16) levels.resize(scores ? 2 : 1);
  // At the deeper levels the scores' rounding leaves nothing to ask of attention's gradients.
  const bool gradients = scores && base.pass != Pass::forward;
  if (gradients) levels.resize(1);
  std::vector<Shape> shapes;
  for (const std::string& level : levels) {
    // No length is a whole number of tiles, since a tile's spare lanes get the stand-in too.
    shapes.push_back({level, {5, 70, 1}, scores ? 4 : 5, level});
    if (!gradients) shapes.push_back({level + " at width 64", {5, 21}, 64, level});
  }
  return shapes;
}

/// For an op that takes a softmax: long runs of -inf, and logits or scores below each finite number
/// that kernels use in place of -inf. `base` is as for `case_of`.
std::vector<GeneratedCase> logit_cases(const Op& op, const Reference& reference,
                                       const Variant& variant, const InputSpec& base) {
  std::vector<GeneratedCase> cases;
  for (const Shape& shape : masked_shapes(op, reference, variant, base.device)) {
    GeneratedCase& test = cases.emplace_back(case_of(reference, variant, shape, base));
    if (test.input_spec.lengths.total() * shape.dim > 30'000) test.judge = Judge::one_call;
  }
  InputSpec low = base;
  // A negative scale would make the scores high.
  if (const auto scale = variant.params.find("scale");
      reference.softmax == Softmax::of_scores && scale != variant.params.end())
    low.params["scale"] = std::abs(std::get<double>(scale->second));
  for (const Shape& shape : low_shapes(reference, base))
    cases.push_back(case_of(reference, variant, shape, low));
  return cases;
}

constexpr const char* kSmallBatch = "a small batch";

std::vector<Shape> for_every_variant() {
  return {
      {kSmallBatch, {3, 1, 5}, 4},     {"no items", {}, 3},
      {"one item of one row", {1}, 1}, {"empty first, middle and last", {0, 3, 0, 0, 2, 0}, 5},
      {"all empty", {0, 0, 0}, 5},     {"one long item among short ones", {2, 150, 1}, 19},
  };
}

void add_batches(std::vector<Shape>& shapes) {
  shapes.push_back({"equal lengths", {4, 4, 4}, 4});
  shapes.push_back({"no columns", {2, 1}, 0});
  shapes.push_back({"more lengths than buckets", {7, 1, 9, 3, 5, 2, 6, 4, 10, 8}, 3});
}

/// One either side of each vector, strip and panel width.
void add_widths(std::vector<Shape>& shapes) {
  for (const int64_t dim : {2, 3, 7, 8, 9, 15, 16, 17, 31, 33, 63, 65, 127, 128, 129}) {
    shapes.push_back({fmt::format("width {}", dim), {5, 2}, dim});
  }
}

/// One either side of each tile, block and chunk of rows.
void add_lengths(std::vector<Shape>& shapes) {
  shapes.push_back({"lengths 3 to 9", {9, 3, 5, 7, 4, 8, 6}, 3, "whole numbers"});
  for (const int64_t edge : {16, 32, 48, 64, 128, 256}) {
    shapes.push_back({fmt::format("lengths around {}", edge),
                      {edge + 1, edge - 1, edge},
                      edge < 100 ? 5 : 2,
                      "whole numbers"});
  }
}

/// For ops that sum over rows: more of them than a 16-bit sum can count.
void add_long_items(std::vector<Shape>& shapes) {
  shapes.push_back({"a very long item", {4099}, 1, "whole numbers"});
  shapes.push_back({"a very long item of one value", {5000}, 1, "constant"});
}

/// For ops on two batches, whose lengths need not be equal.
void add_pairs(std::vector<Shape>& shapes, bool with_long) {
  const auto add = [&](const char* name, std::vector<int64_t> first, std::vector<int64_t> second) {
    shapes.push_back({name, std::move(first), 3, "ordinary", std::move(second)});
  };
  add("rows in only one of the two batches", {0, 3, 2, 0}, {4, 0, 2, 0});
  add("non-finite rows in only one of the two batches", {2, 0, 1, 3}, {1, 4, 2, 0});
  shapes.back().pattern = "non-finite neighbours";
  add("fewer rows than the second batch, and more", {1, 7, 50, 100}, {200, 3, 97, 20});
  if (with_long) add("several blocks of rows in both batches", {295}, {310});
}

/// For attention, as a server batches it: a few new queries on the many keys before them.
void add_decodes(std::vector<Shape>& shapes) {
  shapes.push_back({"one query an item", {1, 1, 1, 1, 1}, 16, "ordinary", {{70, 16, 1, 33, 129}}});
  shapes.push_back({"a few queries an item", {2, 4, 3, 8}, 5, "ordinary", {{47, 17, 96, 81}}});
  shapes.push_back({"one query on a long item", {1}, 6, "ordinary", {{1100}}});
  shapes.push_back(
      {"prefills among decodes", {1, 37, 1, 20, 1}, 9, "ordinary", {{50, 37, 32, 95, 19}}});
}

void add_images(std::vector<Shape>& shapes) {
  const auto add = [&](const char* name, std::vector<int64_t> heights,
                       std::vector<int64_t> widths) {
    shapes.push_back({name, std::move(heights), 3, "ordinary", std::move(widths)});
  };
  // Variants resize to sides of 6 and 9, or to multiples of those.
  add("exact multiples of the size", {6, 12, 18, 3, 9}, {9, 18, 27, 3, 6});
  add("sides of one pixel", {1, 1, 9}, {1, 14, 1});
  add("extreme aspect ratios", {2, 190}, {170, 3});
  add("images of one size", {10, 10}, {13, 13});
  add("margins of each size for a crop", {9, 9, 9, 9, 11, 12}, {10, 11, 12, 13, 9, 9});
}

/// More items than one table of pointers holds, with empty ones at each power of two.
void add_long_list(std::vector<Shape>& shapes) {
  std::vector<int64_t> lengths(1030);
  for (size_t item = 0; item < lengths.size(); ++item) {
    const bool at_boundary = (item % 256 == 0 || item % 256 == 255) && item != 1024;
    lengths[item] = at_boundary ? 0 : static_cast<int64_t>(1 + item % 2);
  }
  shapes.push_back({"over a thousand items", lengths, 1});
}

/// Rows of whole 16-byte packs take a GPU's fast paths, and its tensor cores.
void add_gpu_batches(std::vector<Shape>& shapes, const Variant& variant, bool main_variant) {
  const auto add = [&](const char* name, std::vector<int64_t> lengths, int64_t dim,
                       const char* pattern = "ordinary") {
    shapes.push_back({name, std::move(lengths), dim, pattern});
  };
  add("whole packs", {70, 0, 3, 33}, 16);
  if (variant.sizes.item == &ItemKind::images() && main_variant)
    shapes.push_back({"lines longer than a block holds", {3, 2}, 3, "ordinary", {{1500, 700}}});
  if (variant.sizes.has_axis("heads")) {
    if (variant.sizes.second_batch)
      shapes.push_back(
          {"whole packs, and other keys", {66, 5, 130, 2}, 8, "ordinary", {{130, 0, 63, 65}}});
    add("heads of 72", {65, 9}, 72);
  }
  if (!main_variant) return;
  add("whole packs beside non-finite neighbours", {5, 21, 9, 1}, 8, "non-finite neighbours");
  add("whole packs of large sums", {6, 21}, 8, "large sums");
  add("rows of one element", {5, 0, 230, 19, 8, 2}, 1);
  add("a row of many strips", {3, 2}, 264);
  if (variant.sizes.has_axis("heads") || variant.sizes.fixed_dim == 1)
    add("long items of 64", {257, 260}, 64);
}

void add_patterns(std::vector<Shape>& shapes) {
  for (const Pattern& pattern : patterns()) {
    shapes.push_back({pattern.name + " values", {6, 21, 9, 1}, 9, pattern.name});
  }
}

void add_random(std::vector<Shape>& shapes, int count, Random random) {
  for (int number = 1; number <= count; ++number) {
    std::vector<int64_t> lengths(static_cast<size_t>(1 + random.below(8)));
    for (int64_t& length : lengths) length = random.below(int64_t{2} << random.below(6));
    const int64_t dim = 1 + random.below(40);
    const Pattern& pattern = patterns()[static_cast<size_t>(random.below(std::ssize(patterns())))];
    shapes.push_back({fmt::format("random batch {}", number), lengths, dim, pattern.name});
  }
}

/// No reordering of these lengths leaves them as they are. The second batch has its own.
GeneratedCase stale_plan_case(const Reference& reference, const Variant& variant,
                              const InputSpec& base) {
  Shape shape{"other lengths at the same addresses", {4, 37, 2, 11, 20}, 8};
  if (variant.sizes.second_batch && !variant.sizes.has_axis("heads"))
    shape.widths = {{9, 3, 30, 14, 6}};
  GeneratedCase test = case_of(reference, variant, shape, base);
  test.judge = Judge::other_lengths;
  test.plugins_only =
      &variant != &reference.variants.front() || base.dtype != variant.dtype_for(DType::f32);
  return test;
}

/// An option has arithmetic of its own, which may overflow or pass on a NaN in its own way.
bool sets_an_option(const Op& op, const Variant& variant) {
  return std::ranges::any_of(
      op.options, [&](const OpOption& option) { return variant.params.contains(option.name); });
}

std::vector<Shape> shapes_for(const Op& op, const Reference& reference, const Variant& variant,
                              const InputSpec& base) {
  const bool main_variant = &variant == &reference.variants.front();
  // Training runs the kernels of the other two passes, so it needs only to be seen to run both.
  if (base.pass == Pass::train) return {for_every_variant().front()};
  std::vector<Shape> shapes = for_every_variant();
  if (main_variant) {
    add_batches(shapes);
    add_widths(shapes);
    add_lengths(shapes);
    add_patterns(shapes);
    // Keeping a list is the same work in every dtype.
    if (base.dtype == DType::f32) add_long_list(shapes);
  } else if (variant.real_sizes && sets_an_option(op, variant)) {
    add_patterns(shapes);
  }
  if (is_gpu(base.device)) add_gpu_batches(shapes, variant, main_variant);
  const bool shared_input = !std::ranges::all_of(variant.inputs({.dim = 1}), &InputPlan::ragged);
  // Blocks are cut alike in every dtype.
  if (variant.sizes.second_batch) add_pairs(shapes, main_variant || base.dtype == DType::f32);
  if (reference.softmax == Softmax::of_scores) add_decodes(shapes);
  if (variant.sizes.item == &ItemKind::images()) add_images(shapes);
  if (reference.independent == Independent::columns || reference.sums_rows ||
      (base.pass == Pass::backward && shared_input))
    add_long_items(shapes);
  add_random(shapes, main_variant ? 3 : 1,
             Random(base.seed, reference.name + variant.name + name_of(base.dtype)));
  return shapes;
}

}  // namespace

std::vector<GeneratedCase> generated_cases(const Op& op, const Reference& reference, DType dtype,
                                           Pass pass, uint64_t seed, Device device) {
  std::vector<GeneratedCase> cases;
  if (!op.has(pass)) return cases;
  const InputSpec base{
      .op = reference.name, .dtype = dtype, .pass = pass, .seed = seed, .device = device};
  for (const Variant& variant : reference.variants) {
    if (!variant.has(dtype) || (pass != Pass::forward && !variant.backward)) continue;
    for (const Shape& shape : shapes_for(op, reference, variant, base)) {
      cases.push_back(case_of(reference, variant, shape, base));
      // A stale plan may fail later cases too, by chance. This one fails by itself, so it comes
      // early enough to be the one that is saved.
      if (shape.name == kSmallBatch) cases.push_back(stale_plan_case(reference, variant, base));
    }
    if (pass == Pass::train) continue;
    std::ranges::move(logit_cases(op, reference, variant, base), std::back_inserter(cases));
    if (device != Device::cuda_sim)
      std::ranges::move(real_size_cases(op, reference, variant, base), std::back_inserter(cases));
    // The oracle of a plug-in's op holds its own gradients to differences, in most of the cases.
    if (pass != Pass::backward || dtype != DType::f64 || !op.plugin.empty()) continue;
    // Not seeded: some seed would put an element within a step of the kink in relu or max.
    const InputSpec fixed{.op = reference.name, .dtype = dtype, .pass = pass};
    cases.emplace_back(case_of(reference, variant, {"finite differences", {3, 0, 1, 2}, 3}, fixed))
        .judge = Judge::differences;
  }
  return cases;
}

std::vector<GeneratedCase> large_cases(const Reference& reference, uint64_t seed) {
  constexpr int64_t kDim = 1024;
  // The last items start beyond 2^31 elements, and so beyond 2^32 bytes.
  std::vector<int64_t> lengths(2051, 1024);
  lengths[1] = 1021;
  const Shape many{"items that start past 2^31 elements", lengths, kDim};
  const Shape one{
      "one item of more than 2^31 elements", {(int64_t{1} << 21) + 3}, kDim, "whole numbers"};
  const Shape queries{"queries that start past 2^31 elements", lengths, kDim, "ordinary",
                      std::vector<int64_t>(lengths.size(), 3)};
  struct Choice {
    const char* op;
    const char* variant;
    const Shape& shape;
  };
  // Each has a single large input, and a kernel that none of the others uses.
  const Choice choices[] = {{"relu", "", one},
                            {"sum", "", one},
                            {"mul", "one row an item", many},
                            {"softmax", "", many},
                            {"cumsum", "", many},
                            {"layer_norm", "", many},
                            {"rope", "", many},
                            {"causal_conv1d", "", many},
                            {"linear", "one column", many},
                            {"attention", "", queries},
                            {"cross_entropy", "a loss for each row", many},
                            {"to_padded", "", many}};
  std::vector<GeneratedCase> cases;
  for (const Choice& choice : choices) {
    if (choice.op != reference.name) continue;
    const Variant& variant = get_named(reference.variants, choice.variant, "variant");
    cases
        .emplace_back(case_of(reference, variant, choice.shape,
                              {.op = choice.op, .dtype = DType::bf16, .seed = seed}))
        .judge = Judge::sample;
  }
  return cases;
}

}  // namespace jagbench

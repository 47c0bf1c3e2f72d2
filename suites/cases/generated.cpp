#include "suites/cases/generated.h"

#include "impl/core/error.h"
#include "suites/cases/patterns.h"

namespace jagbench {
namespace {

/// A batch to try, whatever the op.
struct Shape {
  std::string name;
  std::vector<int64_t> lengths;
  int64_t dim;
  std::string pattern = "ordinary";
};

std::vector<Shape> for_every_variant() {
  return {
      {"a small batch", {3, 1, 5}, 4},
      {"no items", {}, 3},
      {"one item of one row", {1}, 1},
      {"equal lengths", {4, 4, 4}, 9},
      {"empty first", {0, 3, 2}, 5},
      {"empty middle", {2, 0, 0, 4}, 5},
      {"empty last", {3, 2, 0}, 5},
      {"all empty", {0, 0, 0}, 5},
      {"no columns", {2, 1}, 0},
      {"more lengths than buckets", {7, 12, 1, 9, 3, 14, 5, 2, 11, 6, 13, 4, 10, 8}, 19},
      {"one long item among short ones", {2, 700, 1, 3}, 35},
  };
}

/// One either side of each vector, strip and panel width.
void add_widths(std::vector<Shape>& shapes) {
  for (const int64_t edge : {2, 8, 16, 32, 64, 128}) {
    for (const int64_t dim : {edge - 1, edge, edge + 1}) {
      shapes.push_back({fmt::format("width {}", dim), {5, 1, 9}, dim});
    }
  }
}

/// One either side of each tile, block and chunk of rows.
void add_lengths(std::vector<Shape>& shapes) {
  for (const int64_t edge : {4, 6, 8, 16, 32, 48, 64, 256}) {
    shapes.push_back(
        {fmt::format("lengths around {}", edge), {edge + 1, edge - 1, edge}, 11, "whole numbers"});
  }
  shapes.push_back({"a few very wide rows", {3, 1}, 2100, "whole numbers"});
  shapes.push_back({"a very long item", {20011}, 3, "whole numbers"});
  shapes.push_back({"a very long item of one value", {30000}, 1, "constant"});
}

/// More items than one table of pointers holds, with empty ones at each power of two.
void add_long_list(std::vector<Shape>& shapes) {
  std::vector<int64_t> lengths(4200);
  for (size_t item = 0; item < lengths.size(); ++item) {
    const bool at_boundary = item % 512 == 0 || item % 512 == 511;
    lengths[item] = at_boundary ? 0 : static_cast<int64_t>(1 + item % 3);
  }
  shapes.push_back({"thousands of items", lengths, 2});
}

void add_patterns(std::vector<Shape>& shapes) {
  for (const Pattern& pattern : patterns()) {
    shapes.push_back({pattern.name + " values", {6, 40, 9, 1, 0, 17}, 21, pattern.name});
  }
}

void add_random(std::vector<Shape>& shapes, Random random) {
  for (int number = 1; number <= 8; ++number) {
    std::vector<int64_t> lengths(static_cast<size_t>(1 + random.below(12)));
    for (int64_t& length : lengths) length = random.below(int64_t{2} << random.below(7));
    const int64_t dim = 1 + random.below(70);
    const Pattern& pattern = patterns()[static_cast<size_t>(random.below(std::ssize(patterns())))];
    shapes.push_back({fmt::format("random batch {}", number), lengths, dim, pattern.name});
  }
}

}  // namespace

std::vector<GeneratedCase> generated_cases(const Reference& reference, DType dtype, uint64_t seed) {
  std::vector<GeneratedCase> cases;
  for (const Variant& variant : reference.variants) {
    std::vector<Shape> shapes = for_every_variant();
    if (&variant == &reference.variants.front()) {
      add_widths(shapes);
      add_lengths(shapes);
      add_long_list(shapes);
      add_patterns(shapes);
    }
    add_random(shapes, Random(seed, reference.name + variant.name));
    for (const Shape& shape : shapes) {
      cases.push_back({fmt::format("{} {}: {}{}{}", reference.name, name_of(dtype), shape.name,
                                   variant.name.empty() ? "" : ", ", variant.name),
                       {.op = reference.name,
                        .variant = variant.name,
                        .dtype = dtype,
                        .lengths = Lengths(shape.lengths),
                        .dim = shape.dim,
                        .pattern = shape.pattern,
                        .seed = seed ^ stable_hash(shape.name)}});
    }
  }
  return cases;
}

}  // namespace jagbench

#include "suites/cases/real_sizes.h"

#include <fmt/core.h>

#include "impl/ops/shape_rules.h"
#include "suites/cases/long_sums.h"
#include "suites/cases/patterns.h"
#include "suites/cases/sized_cases.h"

namespace jagbench {
namespace {

/// Describing a batch of many items would itself be slow, so this many stand for it.
constexpr int64_t kFew = 64;

bool has_same_arguments(const Variant& a, const Variant& b) {
  const auto argument = [](const InputPlan& plan) {
    return std::tuple(plan.name, plan.ragged, plan.ragged ? 0 : plan.shape.rank());
  };
  return a.params == b.params &&
         std::ranges::equal(a.inputs({.dim = 1}), b.inputs({.dim = 1}), {}, argument, argument);
}

class RealSizes : SizedCases {
 public:
  using SizedCases::SizedCases;

  std::vector<GeneratedCase> cases() && {
    if (!variant_.real_sizes) return {};
    const bool images = variant_.sizes.item == &ItemKind::images();
    if (depends_on({.dim = 2})) add_widths();
    // A variant that differs from an earlier one only in its widths runs the same kernel.
    const auto is_alike = [&](const Variant& other) { return has_same_arguments(other, variant_); };
    if (&*std::ranges::find_if(reference_.variants, is_alike) != &variant_ && !images)
      return std::move(cases_);
    images ? add_image_sides() : add_lengths();
    if (variant_.sizes.second_batch) add_keys();
    if (!images)
      std::ranges::move(long_sum_cases(op_, reference_, variant_, base_),
                        std::back_inserter(cases_));
    if (!op_.plugin.empty()) {
      add_default_sizes();
    } else if (variant_.sizes.has_axis("heads")) {
      add_heads();
    }
    if (op_.plugin.empty() && !images) add_large_axes();
    if (variant_.params.contains("window")) add_windows();
    if (depends_on({.dim = 1, .table_rows = 1})) add_table_rows();
    add_items();
    if (op_.plugin.empty() && !images && depends_on({.dim = 2})) add_aligned_items();
    add_repeats();
    return std::move(cases_);
  }

 private:
  const char* pattern_along_rows() const {
    if (!has_weights()) return "heavy tail";
    // In an op of several stages, a spike would leave nothing to ask of a 16-bit result.
    return reference_.independent == Independent::neither ? "raised tail" : "ordinary";
  }

  /// Asks an op that resizes for this size. One that crops gives a square.
  GeneratedCase with_output(GeneratedCase test, int64_t height, int64_t width) const {
    const auto side = static_cast<double>(std::min(height, width));
    if (variant_.params.contains("size"))
      test.input_spec.params["size"] =
          std::vector{static_cast<double>(height), static_cast<double>(width)};
    if (variant_.params.contains("crop"))
      test.input_spec.params = {{"short", side}, {"crop", side}};
    return test;
  }

  void add_widths() {
    const bool heads = variant_.sizes.has_axis("heads");
    const auto make_at = [&](int64_t dim) {
      return make({fmt::format("width {}", dim),
                   {kThin, 1},
                   dim,
                   heads || has_weights() ? "ordinary" : "heavy tail"});
    };
    if (heads) return add_each({{256, BuiltIn::once, true}, {1024, BuiltIn::widely}}, make_at);
    add_each({{1024, BuiltIn::once, true},
              {4096, BuiltIn::once},
              {16384, BuiltIn::once, true},
              {kLaunchLimit, BuiltIn::widely}},
             make_at);
  }

  void add_lengths() {
    add_each({{4096, BuiltIn::once}, {kLaunchLimit, BuiltIn::widely}}, [&](int64_t rows) {
      return make({fmt::format("an item of {} rows", rows), {rows}, kThin, pattern_along_rows()});
    });
    // These also go past the number of elements that one launch of a fixed grid covers.
    const auto aligned = [&](int64_t rows) {
      return make({fmt::format("an item of {} rows of {}", rows, kAligned),
                   {70, rows},
                   kAligned,
                   pattern_along_rows()});
    };
    add_each({{1024, BuiltIn::once}, {16384, BuiltIn::never}}, aligned);
    if (is_main_variant()) add_each({{kLaunchLimit, BuiltIn::never}}, aligned);
  }

  void add_keys() {
    for (const int64_t dim : {kThin, kAligned}) {
      const Limit most =
          dim == kThin ? Limit{kLaunchLimit, BuiltIn::widely} : Limit{16384, BuiltIn::never};
      add_each({{4096, BuiltIn::once}, most}, [&](int64_t keys) {
        return make({fmt::format("9 rows against {}, at width {}", keys, dim),
                     {9},
                     dim,
                     "heavy tail",
                     {{keys}}});
      });
    }
    // Kernels have a path of their own for one query or a few, on which they split the keys.
    if (reference_.softmax == Softmax::of_scores) {
      const auto one_query = [&](int64_t keys) {
        return make(
            {fmt::format("one query on {} keys", keys), {1}, kAligned, "heavy tail", {{keys}}});
      };
      add_each({{4096, BuiltIn::once}}, one_query);
      if (is_main_variant()) add_each({{16384, BuiltIn::never}}, one_query);
      add_each({{1024, BuiltIn::widely}}, [&](int64_t keys) {
        return make(
            {fmt::format("4 queries on {} keys", keys), {4}, kAligned, "heavy tail", {{keys}}});
      });
    }
    add_each({{kLaunchLimit, BuiltIn::once}}, [&](int64_t rows) {
      return make({fmt::format("{} rows against 5", rows), {rows}, kThin, "ordinary", {{5}}});
    });
  }

  void add_heads() {
    add_each({{256, BuiltIn::widely, true}}, [&](int64_t heads) {
      GeneratedCase test = make({fmt::format("{} heads", heads), {5, 2}, heads * 8});
      test.input_spec.size_axes["heads"] = heads;
      const Sizes own{.axes = variant_.sizes.preset};
      if (variant_.sizes.has_axis("kv_heads"))
        test.input_spec.size_axes["kv_heads"] =
            own.axis("kv_heads", own.axis("heads")) == own.axis("heads") ? heads : heads / 2;
      return test;
    });
    if (variant_.sizes.has_axis("kv_heads")) add_large_groups();
  }

  /// Kernels take a group's heads together, up to 16 at a time.
  void add_large_groups() {
    constexpr int64_t kHeads = 36;
    std::vector<Shape> shapes{{"groups of 18 heads", {5, 2}, kHeads * 8}};
    if (variant_.sizes.second_batch)
      shapes.push_back(
          {"one query in groups of 18 heads", {1, 1}, kHeads * 8, "ordinary", {{70, 33}}});
    for (const Shape& shape : shapes) {
      GeneratedCase test = make(shape);
      test.input_spec.size_axes = {{"heads", kHeads}, {"kv_heads", 2}};
      keep(std::move(test), Judge::one_call, skips_built_ins(BuiltIn::widely));
    }
  }

  /// Each size that does not follow the dim, such as that of a page, at 16 times its default.
  void add_large_axes() {
    for (const SizeAxis& axis : variant_.sizes.axes) {
      const auto* usual = std::get_if<int64_t>(&axis.fallback);
      if (usual == nullptr || axis.divides_dim) continue;
      const int64_t size = 16 * *usual;
      GeneratedCase test =
          make({fmt::format("a {} of {}", axis.name, size), {size + 44, 1}, kAligned});
      test.input_spec.size_axes[axis.name] = size;
      keep(std::move(test), Judge::one_call, skips_built_ins(BuiltIn::widely));
    }
  }

  /// The least, and those that end where a kernel's tile does.
  void add_windows() {
    for (const int64_t window : {1, 64, 512}) {
      const int64_t rows = window + 150;
      GeneratedCase test = make({fmt::format("a window of {} instead", window),
                                 {rows, 1},
                                 8,
                                 "ordinary",
                                 {{rows, rows}}});
      test.input_spec.params["window"] = static_cast<double>(window);
      keep(std::move(test), Judge::one_call, skips_built_ins(BuiltIn::widely));
    }
  }

  /// A kernel may be written for no other sizes than those that its op has by default.
  void add_default_sizes() {
    if (variant_.sizes.axes.empty()) return;
    InputSpec input_spec = base_;
    for (const SizeAxis& axis : variant_.sizes.axes)
      input_spec.size_axes[axis.name] = std::get<int64_t>(axis.fallback);
    GeneratedCase test =
        case_of(reference_, variant_, {"the default sizes", {5, 0, 18}, kAligned}, input_spec);
    if (is_within(kDeclaredOpCost, test.input_spec, 1))
      keep(std::move(test), Judge::one_call, true);
  }

  void add_table_rows() {
    add_each({{kLaunchLimit, BuiltIn::widely}}, [&](int64_t rows) {
      GeneratedCase test =
          make({fmt::format("a table of {} rows", rows), {40, 3, 90}, kThin, "heavy tail"});
      test.input_spec.table_rows = rows;
      return test;
    });
  }

  void add_image_sides() {
    const auto image = [&](const std::string& name, int64_t height, int64_t width) {
      return make({name, {height, 2}, kThin, "heavy tail", {{width, 3}}});
    };
    // Beyond this, a pixel's place in f32 is too coarse for the bound of a byte.
    const std::initializer_list<Limit> sides{{8192, BuiltIn::widely}};
    add_each(sides, [&](int64_t n) { return image(fmt::format("a height of {}", n), n, 3); });
    add_each(sides, [&](int64_t n) { return image(fmt::format("a width of {}", n), 3, n); });
    add_each({{1024, BuiltIn::once}}, [&](int64_t side) {
      return with_output(image(fmt::format("two sides of {}", side), side, side), 272, 272);
    });
    if (!variant_.params.contains("size")) return;
    const std::initializer_list<Limit> outputs{{4096, BuiltIn::once}};
    add_each(outputs, [&](int64_t n) {
      return with_output(image(fmt::format("to a height of {}", n), 40, 5), n, 2);
    });
    add_each(outputs, [&](int64_t n) {
      return with_output(image(fmt::format("to a width of {}", n), 5, 40), 2, n);
    });
  }

  static std::string many_items_label(int64_t items, int64_t dim) {
    return fmt::format("{} items{}", items, dim == kThin ? "" : fmt::format(" at width {}", dim));
  }

  GeneratedCase many_items(int64_t items, int64_t dim) const {
    std::vector<int64_t> lengths(static_cast<size_t>(items), 1);
    // Of one row, a variance and the gradient of a softmax are 0, as a dropped result may be.
    std::fill(lengths.end() - 4, lengths.end(), 2);
    return with_output(
        make({many_items_label(items, dim), std::move(lengths), dim, pattern_along_rows()}), 1, 2);
  }

  /// For a kernel that declines the thin case, as it takes only whole vectors.
  void add_aligned_items() {
    const int64_t items = past(kLaunchLimit) + 1;
    for (int64_t dim = kAligned; dim >= 8; dim /= 2) {
      if (!is_within(kPluginCost, many_items(kFew, dim).input_spec,
                     static_cast<double>(items) / kFew))
        continue;
      GeneratedCase test = many_items(items, dim);
      test.fallback_for = make({many_items_label(items, kThin), {1}, kThin}).name;
      return keep(std::move(test), Judge::one_call, true);
    }
  }

  void add_items() {
    const auto make_at = [&](int64_t items) { return many_items(items, kThin); };
    const InputSpec few = make_at(kFew).input_spec;
    // On the cpu our launches have no such limit, and the case is the costliest of all.
    const BuiltIn at_launch_limit = is_gpu(base_.device) ? BuiltIn::once : BuiltIn::never;
    // No sample can give a sum over the batch, and a plug-in's reference is slow to call.
    if (!op_.plugin.empty() && std::ranges::count(problem_of(few, op_, reference_).outputs,
                                                  Role::shared, &Operand::role) > 0)
      return keep(make_at(past(256) + 1), Judge::one_call, true);
    for (const Limit& limit : {Limit{4096, BuiltIn::once}, {kLaunchLimit, at_launch_limit}}) {
      add_largest(limit, make_at, [&](const CostLimit& most, int64_t items) {
        return is_within(most, few, static_cast<double>(items) / kFew);
      });
    }
  }

  void add_repeats() {
    const std::vector<int64_t> lengths{130, 3, 97, 64, 120, 33, 70, 9};
    keep(make({"many calls", lengths, 8}), Judge::many_calls,
         skips_built_ins(base_.pass == Pass::forward ? BuiltIn::once : BuiltIn::never));
  }
};

}  // namespace

std::vector<GeneratedCase> real_size_cases(const Op& op, const Reference& reference,
                                           const Variant& variant, const InputSpec& base) {
  return RealSizes(op, reference, variant, base).cases();
}

}  // namespace jagbench

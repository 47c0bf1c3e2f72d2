#include "suites/cases/real_sizes.h"

#include "impl/core/error.h"
#include "impl/ops/shape_rules.h"
#include "suites/cases/patterns.h"
#include "suites/cases/shape.h"

namespace jagbench {
namespace {

/// The most that one case may cost. Elements are those of all its inputs and outputs.
struct CostLimit {
  double elements;
  double flops;
};
constexpr CostLimit kBuiltInCost{1.3e6, 1.5e8};
constexpr CostLimit kPluginCost{1e7, 6e8};
/// The reference of a plug-in's op runs in Python, and up to 26 times for its bounds.
constexpr CostLimit kDeclaredOpCost{7e5, 6e8};

constexpr int64_t kSmallestLimit = 128;
/// Enough for each kind of line that the heavy tail has.
constexpr int64_t kThin = 3;
/// Some kernels take only whole vectors, or have a path of their own for them.
constexpr int64_t kAligned = 64;
/// Describing a batch of many items would itself be slow, so this many stand for it.
constexpr int64_t kFew = 64;

/// Where the built-in strategies and the peers run a case. A plug-in runs it everywhere.
enum class BuiltIn : uint8_t {
  /// In every dtype of the main variant, and in the main dtype of every variant.
  widely,
  /// In the main dtype of the main variant.
  once,
  never,
};

/// A power of two that a case goes past, if the op's cost allows, and otherwise a smaller one.
struct Limit {
  int64_t size;
  BuiltIn built_in;
  /// Whether the case ends in a whole vector, and not in one more element.
  bool aligned = false;
};

bool has_same_arguments(const Variant& a, const Variant& b) {
  const auto argument = [](const InputPlan& plan) {
    return std::tuple(plan.name, plan.ragged, plan.ragged ? 0 : plan.shape.rank());
  };
  return a.params == b.params &&
         std::ranges::equal(a.inputs({.dim = 1}), b.inputs({.dim = 1}), {}, argument, argument);
}

class RealSizes {
 public:
  RealSizes(const Op& op, const Reference& reference, const Variant& variant, const InputSpec& base)
      : op_(op), reference_(reference), variant_(variant), base_(base) {}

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
    if (reference_.softmax == Softmax::of_scores && !variant_.params.contains("window"))
      add_equal_terms();
    if (!images && !variant_.sizes.second_batch) add_steady_sums();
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
  using Make = std::function<GeneratedCase(int64_t size)>;

  bool is_main_variant() const { return &variant_ == &reference_.variants.front(); }

  bool skips_built_ins(BuiltIn built_in) const {
    const bool main_dtype = base_.dtype == variant_.dtype_for(DType::f32);
    return built_in == BuiltIn::widely ? !is_main_variant() && !main_dtype
           : built_in == BuiltIn::once ? !is_main_variant() || !main_dtype
                                       : true;
  }

  /// Whether the inputs' shapes at `sizes` differ from those at a dim of 1.
  bool depends_on(const Sizes& sizes) const {
    return !std::ranges::equal(variant_.inputs(sizes), variant_.inputs({.dim = 1}), {},
                               &InputPlan::shape, &InputPlan::shape);
  }

  /// Weights stay ordinary, so a heavy tail cancels in a product with them. The tighter bound of
  /// random terms then shows a lost tail better.
  bool has_weights() const {
    const std::vector<InputPlan> plans = variant_.inputs({.dim = 1});
    const auto first = std::ranges::find_if(plans, [](const auto& p) { return !p.index_range; });
    return std::any_of(std::next(first), plans.end(), [](const InputPlan& plan) {
      return !plan.ragged && !plan.fill && plan.shape.rank() > 1;
    });
  }

  const char* pattern_along_rows() const {
    if (!has_weights()) return "heavy tail";
    // In an op of several stages, a spike would leave nothing to ask of a 16-bit result.
    return reference_.independent == Independent::neither ? "raised tail" : "ordinary";
  }

  GeneratedCase make(const Shape& shape) const {
    InputSpec input_spec = base_;
    // A table must be long enough to have a tail, and its rows must be its longest dim.
    if (shape.dim <= kAligned) input_spec.table_rows = past(256);
    return case_of(reference_, variant_, shape, input_spec);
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

  /// A window spares only a kernel that skips what it hides. Others take every score, and mask it.
  double flops_of(const Problem& problem) const {
    double scores = 0;
    for (int64_t item = 0; reference_.softmax == Softmax::of_scores && item < problem.batch();
         ++item)
      scores += product_of(problem.extent(item).rows, problem.extent(item).width);
    return std::max(work_of(problem).flops,
                    product_of(2, scores, problem.inputs.front().shape.product()));
  }

  bool is_within(const CostLimit& most, const InputSpec& input_spec, double copies) const {
    try {
      const Problem problem = problem_of(input_spec, op_, reference_);
      double elements = 0;
      for (const auto* operands : {&problem.inputs, &problem.outputs}) {
        for (const Operand& operand : *operands) {
          elements +=
              static_cast<double>(operand.elements()) * (operand.role == Role::shared ? 1 : copies);
        }
      }
      // Products of wide rows run at several times the rate of thin ones.
      const double rate = input_spec.dim >= kAligned ? 4 : 1;
      return elements <= most.elements && flops_of(problem) * copies <= most.flops * rate;
    } catch (const InputError&) {
      // The variant's parameters rule out this size, as a set length does for padding.
      return false;
    }
  }

  void keep(GeneratedCase test, Judge judge, bool plugins_only) {
    if (std::ranges::count(cases_, test.name, &GeneratedCase::name) > 0) return;
    test.judge = judge;
    test.plugins_only = plugins_only;
    cases_.push_back(std::move(test));
  }

  /// Adds the largest case up to `limit` that the built-in strategies can afford, and the largest
  /// that a plug-in can.
  void add_largest(const Limit& limit, const Make& make_at,
                   const std::function<bool(const CostLimit&, int64_t)>& affords) {
    const auto add = [&](const CostLimit& most, bool plugins_only) {
      for (int64_t power = limit.size; power >= kSmallestLimit; power /= 2) {
        const int64_t size = past(power) + (limit.aligned ? 0 : 1);
        if (affords(most, size)) return keep(make_at(size), Judge::one_call, plugins_only);
      }
    };
    if (!op_.plugin.empty()) return add(kDeclaredOpCost, true);
    if (!skips_built_ins(limit.built_in)) add(kBuiltInCost, false);
    add(kPluginCost, true);
  }

  /// A kernel may refuse the largest size and be wrong below it, so a dim has several limits. The
  /// smaller come first, since the first failure is the one that is shrunk.
  void add_each(std::initializer_list<Limit> limits, const Make& make_at) {
    for (const Limit& limit : limits) {
      add_largest(limit, make_at, [&](const CostLimit& most, int64_t size) {
        return is_within(most, make_at(size).input_spec, 1);
      });
    }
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
    // The gradient of a weight is a sum over rows, where one ordinary row is lost in 16 bits.
    if (base_.pass != Pass::backward || !has_weights() || !op_.plugin.empty()) return;
    add_each({{4096, BuiltIn::widely}}, [&](int64_t rows) {
      return make({fmt::format("{} rows with a heavy tail", rows), {rows}, kThin, "heavy tail"});
    });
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

  /// On random terms the roundings of a 16-bit accumulator fall either way, and can stay within the
  /// ordinary bound of an op that divides by the sum. Products with weights show them anyway.
  void add_steady_sums() {
    if (size_of(base_.dtype) != 2 || has_weights() || !op_.plugin.empty()) return;
    constexpr int64_t kLines = 8;
    const bool over_rows = reference_.independent == Independent::columns;
    if (!over_rows && (!depends_on({.dim = 2}) || variant_.sizes.has_axis("heads"))) return;
    add_each({{16384, BuiltIn::widely, true}}, [&](int64_t terms) {
      return make({fmt::format("{} terms of two values", terms),
                   {over_rows ? terms : kLines},
                   over_rows ? kLines : terms,
                   "two values"});
    });
  }

  /// Attention's bound allows for 16-bit weights, so on terms that cancel it would also excuse a
  /// 16-bit accumulator. That shows only on equal terms, and after some dozens of tiles.
  void add_equal_terms() {
    const bool backward = base_.pass == Pass::backward;
    const bool narrow = size_of(base_.dtype) == 2;
    const bool causal = variant_.params.contains("causal");
    const auto equal_terms = [&](int64_t rows, int64_t keys, int64_t dim) {
      return make({fmt::format("equal terms in {} rows against {}, at width {}", rows, keys, dim),
                   {rows},
                   dim,
                   causal && rows == keys ? "equal terms under a causal mask" : "equal terms",
                   {{keys}}});
    };
    const int64_t side = past(4096) + 1;
    const bool affords_square =
        is_within(kPluginCost, equal_terms(side, side, kThin).input_spec, 1);
    for (const int64_t dim : {kThin, kAligned}) {
      // In a wider type they show a small error, for which the bound of a longer sum is too wide.
      if (!narrow && dim == kAligned) return;
      const int64_t terms = past(!narrow ? 4096 : dim == kThin ? 16384 : 8192) + 1;
      const bool plugins_only = dim == kAligned || skips_built_ins(BuiltIn::widely);
      const GeneratedCase many_keys = equal_terms(9, terms, dim);
      keep(many_keys, Judge::one_call, plugins_only);
      if (backward && !causal) keep(equal_terms(terms, 5, dim), Judge::one_call, plugins_only);
      if (!narrow || !affords_square) continue;
      // A square is costly. It is for a kernel that takes only as many keys as queries, and for a
      // causal mask, under which many queries see a key only if there are as many keys.
      GeneratedCase square = equal_terms(side, side, dim);
      if (!backward || !causal) {
        square.fallback_for = many_keys.name;
      } else if (dim == kAligned) {
        square.fallback_for = equal_terms(side, side, kThin).name;
      }
      keep(std::move(square), Judge::one_call, true);
    }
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

  const Op& op_;
  const Reference& reference_;
  const Variant& variant_;
  const InputSpec& base_;
  std::vector<GeneratedCase> cases_;
};

}  // namespace

std::vector<GeneratedCase> real_size_cases(const Op& op, const Reference& reference,
                                           const Variant& variant, const InputSpec& base) {
  return RealSizes(op, reference, variant, base).cases();
}

}  // namespace jagbench

#include "suites/cases/long_sums.h"

#include <fmt/core.h>

#include "suites/cases/patterns.h"
#include "suites/cases/sized_cases.h"

namespace jagbench {
namespace {

/// Each line has terms of another size.
constexpr int64_t kLines = 8;

class LongSums : SizedCases {
 public:
  using SizedCases::SizedCases;

  std::vector<GeneratedCase> cases() && {
    // The bounds of a plug-in's op are estimates, which take a sum's roundings to fall either way.
    if (!op_.plugin.empty()) return {};
    if (reference_.softmax == Softmax::of_scores) {
      if (!variant_.params.contains("window")) add_equal_terms();
    } else if (has_weights()) {
      // A product with weights shows a 16-bit accumulator on random terms too.
      if (base_.pass == Pass::backward) add_heavy_last_row();
    } else if (size_of(base_.dtype) == 2 && !variant_.sizes.second_batch) {
      add_steady_sums();
    }
    if (size_of(base_.dtype) == 2 && base_.pass == Pass::backward) add_steady_gradients();
    return std::move(cases_);
  }

 private:
  /// The gradient of a weight is a sum over rows, in which one ordinary row is less than a
  /// rounding.
  void add_heavy_last_row() {
    add_each({{4096, BuiltIn::widely}}, [&](int64_t rows) {
      return make({fmt::format("{} rows with a heavy tail", rows), {rows}, kThin, "heavy tail"});
    });
  }

  /// On random terms the roundings of a 16-bit accumulator fall either way, and can stay within the
  /// ordinary bound of an op that divides by the sum.
  void add_steady_sums() {
    const bool over_rows = reference_.independent == Independent::columns;
    if (!over_rows && (!depends_on({.dim = 2}) || variant_.sizes.has_axis("heads"))) return;
    add_each({{16384, BuiltIn::widely, true}}, [&](int64_t terms) {
      return make({fmt::format("{} terms of two values", terms),
                   {over_rows ? terms : kLines},
                   over_rows ? kLines : terms,
                   "two values"});
    });
    if (reference_.softmax != Softmax::over_columns) return;
    add_each({{16384, BuiltIn::widely, true}}, [&](int64_t terms) {
      return make({fmt::format("a peak and a crowd in {} terms", terms),
                   {kLines},
                   terms,
                   "a peak and a crowd"});
    });
  }

  /// The gradient of a dense input is a sum over rows.
  void add_steady_gradients() {
    if (std::ranges::all_of(variant_.inputs({.dim = 1}), &InputPlan::ragged)) return;
    add_each({{16384, BuiltIn::widely, true}}, [&](int64_t rows) {
      return make({fmt::format("{} rows that are alike in all inputs", rows),
                   {rows},
                   kLines,
                   "alike in all inputs"});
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
};

}  // namespace

std::vector<GeneratedCase> long_sum_cases(const Op& op, const Reference& reference,
                                          const Variant& variant, const InputSpec& base) {
  return LongSums(op, reference, variant, base).cases();
}

}  // namespace jagbench

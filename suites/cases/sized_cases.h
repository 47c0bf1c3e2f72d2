#pragma once

#include <functional>

#include "suites/cases/shape.h"

namespace jagbench {

/// The most that one case may cost. Elements are those of all its inputs and outputs.
struct CostLimit {
  double elements;
  double flops;
};
inline constexpr CostLimit kBuiltInCost{1.3e6, 1.5e8};
inline constexpr CostLimit kPluginCost{1e7, 6e8};
/// The reference of a plug-in's op runs in Python, and up to 26 times for its bounds.
inline constexpr CostLimit kDeclaredOpCost{7e5, 6e8};

/// Enough for each kind of line that the heavy tail has.
inline constexpr int64_t kThin = 3;
/// Some kernels take only whole vectors, or have a path of their own for them.
inline constexpr int64_t kAligned = 64;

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

/// Collects one variant's large cases. It decides how large each can afford to be, and which
/// backends get it.
class SizedCases {
 public:
  SizedCases(const Op& op, const Reference& reference, const Variant& variant,
             const InputSpec& base)
      : op_(op), reference_(reference), variant_(variant), base_(base) {}

 protected:
  using Make = std::function<GeneratedCase(int64_t size)>;

  bool is_main_variant() const;
  bool skips_built_ins(BuiltIn built_in) const;
  /// Whether the inputs' shapes at `sizes` differ from those at a dim of 1.
  bool depends_on(const Sizes& sizes) const;
  /// Weights stay ordinary, so a heavy tail cancels in a product with them. The tighter bound of
  /// random terms then shows a lost tail better.
  bool has_weights() const;
  GeneratedCase make(const Shape& shape) const;
  /// A window spares only a kernel that skips what it hides. Others take every score, and mask it.
  double flops_of(const Problem& problem) const;
  bool is_within(const CostLimit& most, const InputSpec& input_spec, double copies) const;
  void keep(GeneratedCase test, Judge judge, bool plugins_only);
  /// Adds the largest case up to `limit` that the built-in strategies can afford, and the largest
  /// that a plug-in can.
  void add_largest(const Limit& limit, const Make& make_at,
                   const std::function<bool(const CostLimit&, int64_t)>& affords);
  /// A kernel may refuse the largest size and be wrong below it, so a dim has several limits. The
  /// smaller come first, since the first failure is the one that is shrunk.
  void add_each(std::initializer_list<Limit> limits, const Make& make_at);

  const Op& op_;
  const Reference& reference_;
  const Variant& variant_;
  const InputSpec& base_;
  std::vector<GeneratedCase> cases_;
};

}  // namespace jagbench

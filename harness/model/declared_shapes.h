#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/model/text/json.h"
#include "suites/reference/reference.h"

namespace jagbench {

/// The shapes of an op that a plug-in declares, as ("L", "D"), ("B", 4) or ("D"), and the rules
/// that its named sizes must meet.
class DeclaredShapes {
 public:
  /// Python has vetted `declaration`.
  explicit DeclaredShapes(const Json& declaration);

  std::vector<OpInput> input_specs() const;
  /// Gives the inputs their roles and adds the outputs, or refuses.
  void apply(Problem& problem) const;
  /// A size that no input has is a parameter of the problem.
  NamedSizes sizes_of(const Problem& problem) const;
  /// The name of the second ragged length, or empty.
  const std::string& second_length() const { return second_length_; }
  /// Sweeps use the first. The others let a check tell the sizes apart, make each of them large,
  /// and reach the ends of each range of integers.
  std::vector<Variant> variants() const;

 private:
  struct Size {
    std::string name;  ///< Empty for a fixed one.
    int64_t fixed = 0;

    /// Only a batch of no items leaves a size unknown, and it is then 0.
    int64_t in(const NamedSizes& sizes) const {
      return sizes.contains(name) ? sizes.at(name) : fixed;
    }
  };
  struct Rule {
    std::string name;
    /// Only if the size is a sweep's axis. Otherwise it follows the dim.
    std::optional<int64_t> fallback;
    int64_t least;
    std::vector<Size> divisors{};
  };
  /// The integers from `low` to below `high`, and `also`.
  struct Range {
    int64_t low;
    Size high;
    std::optional<int64_t> also;
  };
  struct Shape {
    std::string name;
    Role role = Role::shared;
    bool has_second_length = false;
    /// Without the ragged dim or the B.
    std::vector<Size> sizes{};
    std::optional<Range> range{};
  };
  /// How a variant makes its inputs from a case's dim.
  struct Recipe {
    /// The one axis that takes the dim while the others stay small, or empty.
    std::string wide{};
    /// Whether the sizes that are no axes take the dim too.
    bool follows_dim = true;
    /// By how much each of those is larger than the last.
    int64_t step = 0;
    bool range_ends = false;
  };

  static Size parse_size(const Json& size);
  std::vector<Shape> parse(const Json& operands, const Json& ranges) const;
  /// As an Operand has it.
  static Dims dims_of(const Shape& shape, const NamedSizes& sizes, int64_t batch);
  static void require_in_range(const Operand& input, const Range& range, const NamedSizes& sizes);
  void require_rules_met(const NamedSizes& sizes) const;
  /// `given`, and the other sizes as `recipe` chooses them, all rounded up to meet the rules.
  NamedSizes case_sizes(const Recipe& recipe, int64_t dim, NamedSizes given) const;
  std::vector<InputPlan> plans(const Recipe& recipe, const Sizes& sizes) const;

  std::string second_length_;
  std::vector<Shape> inputs_;
  std::vector<Shape> outputs_;
  /// One for each named size. Each comes after the sizes that divide it.
  std::vector<Rule> rules_;
};

}  // namespace jagbench

#pragma once

#include <map>

#include "harness/model/text/json_fwd.h"
#include "suites/reference/reference.h"

namespace jagbench {

/// The value of each named size, such as "D".
using NamedSizes = std::map<std::string, int64_t>;

/// The shapes of an op that a plug-in declares, as ("L", "D"), ("B", 4) or ("D").
class DeclaredShapes {
 public:
  /// Python has vetted `declaration`.
  explicit DeclaredShapes(const Json& declaration);

  std::vector<OpInput> input_specs() const;
  /// Gives the inputs their roles and adds the outputs, or refuses.
  void apply(Problem& problem) const;
  /// Of a problem that `apply` has passed.
  NamedSizes sizes_of(const Problem& problem) const;
  /// In the first every named size is the dim. If there are several, in the second they all differ.
  std::vector<Variant> variants() const;

 private:
  struct Size {
    std::string name;  ///< Empty for a fixed one.
    int64_t fixed = 0;
  };
  struct Shape {
    std::string name;
    Role role;
    /// Without the L or the B.
    std::vector<Size> sizes;
  };

  static std::vector<Shape> parse(const Json& operands);
  /// As an Operand has it.
  static Dims dims_of(const Shape& shape, const NamedSizes& sizes, int64_t batch);
  std::vector<InputPlan> plans(const Sizes& sizes, int64_t step) const;

  std::vector<Shape> inputs_;
  std::vector<Shape> outputs_;
};

}  // namespace jagbench

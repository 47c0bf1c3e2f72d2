#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/check/blocks.h"

namespace jagbench {

/// Whether `got`, of the float type `dtype`, is a rounding of something within `bound` of `want`.
/// NaN and infinities must match exactly.
bool is_acceptable(double got, double want, double bound, DType dtype);

/// Why `value` is not what `operand` describes, if it is not.
std::optional<std::string> shape_difference(const Value& value, const Operand& operand);

/// What the oracle says of one problem's outputs, computed once for all backends.
class Expectation {
 public:
  /// `inputs` may be of a wider type than the problem's.
  Expectation(Problem problem, const Reference& reference, const Values& inputs,
              double budget = kUnlimitedBudget, uint64_t seed = 0);

  /// Of the output that is compared with the oracle. The rest is only scanned for poison.
  double share() const { return choice_.share; }

  /// Expects `outputs`, which are shaped as the problem's, in place of the oracle's values.
  void replace_values(const Values& outputs);
  /// Widens each bound by how far the two expectations differ. Both must cover the same blocks.
  void allow_difference_from(const Expectation& other);

  /// What is first found wrong with `outputs`, naming the item and the element.
  std::optional<std::string> first_fault(const Values& outputs) const;

 private:
  std::optional<std::string> fault_in_block(size_t block, size_t output, const Value& value) const;

  Problem problem_;
  Independent independent_;
  BlockChoice choice_;
  /// For each block, for each output.
  std::vector<std::vector<Expected>> expected_;
};

}  // namespace jagbench

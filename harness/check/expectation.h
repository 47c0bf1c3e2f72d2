#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/check/blocks.h"

namespace jagbench {

/// Whether `got`, of the type `dtype`, is a rounding of something within `bound` of `want`.
/// NaN and infinities must match exactly.
bool is_acceptable(double got, double want, double bound, DType dtype);

/// Why `value` is not what `operand` describes, if it is not.
std::optional<std::string> shape_difference(const Value& value, const Operand& operand);

/// What the oracle says of one problem's outputs, computed once for all backends.
class Expectation {
 public:
  /// `inputs` may be of a wider type than the problem's.
  Expectation(Problem problem, const Reference& reference, const Values& inputs,
              Terms terms = Terms::any, double budget = kUnlimitedBudget, uint64_t seed = 0);

  /// Of the output that is compared with the oracle. The rest is only scanned for poison.
  double share() const { return share_; }

  /// Expects `outputs`, which are shaped as the problem's, in place of the oracle's values. With an
  /// `error`, relative to 1 plus each value's size, that replaces the oracle's bounds too.
  void replace_values(const Values& outputs, double error = 0);
  /// Widens each bound by how far the two expectations differ. Both must cover the same blocks.
  void allow_difference_from(const Expectation& other);

  /// The sum of the first output's finite values times `weights`, which has its shape.
  double dot(const Value& weights) const;

  /// What is first found wrong with `outputs`, naming the item and the element.
  std::optional<std::string> first_fault(const Values& outputs) const;

 private:
  struct Probe {
    Block block;
    Expected want;
    /// What `allow_difference_from` found, for each element; or empty.
    std::vector<double> gaps{};
  };

  /// Whether `output` is a sum over blocks, as the gradient of a weight is.
  bool is_summed(const Operand& output) const;
  std::vector<double> elements_of(const Value& value, size_t output, const Probe& probe) const;
  std::optional<std::string> fault_in(const Value& value, size_t output, const Probe& probe) const;

  Problem problem_;
  Independent independent_;
  double share_ = 1;
  /// For each output.
  std::vector<std::vector<Probe>> probes_;
};

}  // namespace jagbench

#pragma once

#include <string>
#include <vector>

#include "harness/model/assessment.h"
#include "harness/worker/check/oracle_runner.h"

namespace jagbench {

/// Whether `got`, of the type `dtype`, is a rounding of something within `bound` of `want`.
/// NaN and infinities must match exactly.
bool is_acceptable(double got, double want, double bound, DType dtype);

/// What the oracle says of one problem's outputs, computed once for all backends.
class Expectation {
 public:
  /// `inputs` may be of a wider type than the problem's. They must not change afterwards, and
  /// `reference` must outlive it, since the oracle runs again for some results.
  Expectation(Problem problem, const Reference& reference, const Values& inputs,
              Terms terms = Terms::any, double budget = kUnlimitedBudget, uint64_t seed = 0);

  /// Of the output that the oracle has computed.
  double share() const { return choice_.share; }
  /// Of the output that is held to any bound. Past the oracle's share that takes a witness, and
  /// without one the rest is only scanned for poison.
  double compared_share() const;
  /// Takes another computation of all the outputs, on the host. The oracle then also judges the
  /// places where a result differs most from it.
  void add_witness(Values outputs) { witness_ = std::move(outputs); }

  /// Expects `outputs`, which are shaped as the problem's, in place of the oracle's values. With an
  /// `error`, relative to 1 plus each value's size, no bound is less than that or lifted.
  void replace_values(const Values& outputs, double error = 0);
  /// Widens each bound by how far the two expectations differ. Both must cover the same blocks.
  void allow_difference_from(const Expectation& other);

  /// The sum of the first output's finite values times `weights`, which has its shape.
  double dot(const Value& weights) const;

  /// Grades `outputs`. If they fall short of `least`, the fault names the item and the element.
  Assessment assess(const Values& outputs, Accuracy least = Accuracy::tight) const;

 private:
  std::vector<double> elements_of(const Value& value, size_t output, const Probe& probe) const;
  /// Whether this problem has a grade below tight.
  bool has_steps() const;
  /// Has the oracle give the probes their steps, which few results need.
  void add_steps() const;
  /// `outputs` are in the problem's order.
  Assessment assess_on(const Probes& probes, const Values& outputs, bool ordinary) const;
  void assess_probe(const Value& value, size_t output, const Probe& probe, bool ordinary,
                    Assessment& assessment) const;
  std::string fault_at(size_t output, const Probe& probe, size_t element, double got,
                       double bound) const;

  Problem problem_;
  const Reference* reference_;
  Values inputs_;
  Terms terms_;
  Independent independent_;
  BlockChoice choice_;
  Values witness_;
  mutable Probes probes_;
  mutable bool steps_added_ = false;
};

}  // namespace jagbench

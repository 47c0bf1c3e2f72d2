#include "harness/worker/check/expectation.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "harness/model/tensor_json.h"
#include "harness/worker/check/suspects.h"
#include "impl/core/named.h"
#include "impl/core/strided_runs.h"

namespace jagbench {
namespace {

bool holds_poison(const Tensor& tensor) {
  if (tensor.dtype() == DType::u8) {
    // Poison is a white pixel too, so only a whole image of it shows.
    for (int64_t item = 0; tensor.elements() > 0 && item < tensor.shape()[0]; ++item) {
      const Tensor image = contiguous_copy(tensor.select(0, item));
      const auto poisoned = [](std::byte byte) { return byte == std::byte{kPoisonByte}; };
      if (image.bytes() >= 8 && std::all_of(image.data(), image.data() + image.bytes(), poisoned))
        return true;
    }
    return false;
  }
  const int64_t size = size_of(tensor.dtype());
  constexpr uint64_t kPoison = ~uint64_t{0};
  bool found = false;
  for_each_run(tensor.shape(), tensor.strides(), tensor.strides(), [&](const Run& run) {
    for (int64_t i = 0; i < run.count && !found; ++i) {
      const std::byte* element = tensor.data() + (run.first_start + i * run.first_step) * size;
      found = *element == std::byte{kPoisonByte} &&
              std::memcmp(element, &kPoison, static_cast<size_t>(size)) == 0;
    }
  });
  return found;
}

/// `error` over the gap between the numbers of `dtype` that have this size. It is always finite,
/// since JSON has no infinity.
double ulps_in(double error, DType dtype, double size) {
  constexpr double kMost = 1e30;
  if (!is_float(dtype)) return error;
  const FloatLimits limits = limits_of(dtype);
  const int exponent = std::ilogb(std::clamp(size, limits.smallest_normal, limits.largest));
  return std::min(std::ldexp(error / (2 * limits.roundoff), -exponent), kMost);
}

double bound_with_steps(const Expected& want, size_t element, DType dtype) {
  const double steps = want.steps.values.empty() ? 0 : want.steps.values[element];
  if (steps == kUnconstrained) return kUnconstrained;
  // A conversion to 16 bits may go through f32, and may round a tie either way.
  const double value = want.value.values[element];
  const double near_tie = size_of(dtype) == 2 && std::isfinite(value)
                              ? limits_of(DType::f32).roundoff * std::abs(value)
                              : 0;
  return want.bound.values[element] + near_tie + (std::isnan(steps) ? 0 : steps);
}

}  // namespace

bool is_acceptable(double got, double want, double bound, DType dtype) {
  if (bound == kUnconstrained || (got == want && bound >= 0)) return true;
  if (!std::isfinite(want)) return std::isnan(want) ? std::isnan(got) : got == want;
  // Written so that a NaN, in the result or in the bound, fails.
  return std::abs(got - want) < bound ||
         (got >= round_to(dtype, want - bound) && got <= round_to(dtype, want + bound));
}

Expectation::Expectation(Problem problem, const Reference& reference, const Values& inputs,
                         Terms terms, double budget, uint64_t seed)
    : problem_(std::move(problem)),
      reference_(&reference),
      inputs_(inputs),
      terms_(terms),
      independent_(reference.independent_in(problem_.pass)) {
  const bool all_summed = std::ranges::all_of(
      problem_.outputs, [&](const Operand& output) { return is_summed(output, independent_); });
  choice_ = choose_blocks(problem_, independent_, all_summed ? kUnlimitedBudget : budget, seed);
  probes_ = OracleRunner(problem_, reference, inputs_, terms_).probe(choice_);
}

double Expectation::compared_share() const {
  double elements = 0;
  double lifted = 0;
  for (const std::vector<Probe>& probes : probes_) {
    for (const Probe& probe : probes) {
      elements += static_cast<double>(probe.want.bound.values.size());
      lifted += static_cast<double>(std::ranges::count(probe.want.bound.values, kUnconstrained));
    }
  }
  return (witness_.empty() ? share() : 1) * (1 - lifted / std::max(elements, 1.0));
}

std::vector<double> Expectation::elements_of(const Value& value, size_t output,
                                             const Probe& probe) const {
  std::vector<double> elements =
      block_of(value, problem_.outputs[output], probe.block, independent_).to_doubles();
  if (elements.size() != probe.want.value.values.size()) {
    throw std::logic_error(fmt::format("the oracle of {} gave the wrong shape", problem_.op->name));
  }
  return elements;
}

double Expectation::dot(const Value& weights) const {
  double total = 0;
  for (const Probe& probe : probes_.front()) {
    const std::vector<double> factors = elements_of(weights, 0, probe);
    for (size_t i = 0; i < factors.size(); ++i) {
      // An empty item's mean or max is not finite, and depends on nothing.
      if (std::isfinite(probe.want.value.values[i]))
        total += factors[i] * probe.want.value.values[i];
    }
  }
  return total;
}

void Expectation::replace_values(const Values& outputs, double error) {
  for (size_t output = 0; output < probes_.size(); ++output) {
    const Value* value = find_named(outputs, problem_.outputs[output].name);
    if (value == nullptr) continue;
    for (Probe& probe : probes_[output]) {
      const std::vector<double> stated = elements_of(*value, output, probe);
      for (size_t i = 0; i < stated.size(); ++i) {
        double& bound = probe.want.bound.values[i];
        const double oracle = std::exchange(probe.want.value.values[i], stated[i]);
        // Nothing excuses a stated value where the oracle has no finite one, or where it lifted its
        // bound for a value that is not the stated one.
        const bool agrees = std::abs(stated[i] - oracle) <=
                            1e-3 * std::abs(oracle) + (probe.gaps.empty() ? 0 : probe.gaps[i]);
        if (!std::isfinite(oracle) || (bound == kUnconstrained && !agrees)) bound = 0;
        if (error > 0) bound = std::max(error * (1 + std::abs(stated[i])), bound);
      }
    }
  }
}

void Expectation::allow_difference_from(const Expectation& other) {
  for (size_t output = 0; output < probes_.size(); ++output) {
    for (size_t probe = 0; probe < probes_[output].size(); ++probe) {
      Expected& own = probes_[output][probe].want;
      std::vector<double>& gaps = probes_[output][probe].gaps;
      for (size_t i = 0; i < own.value.values.size(); ++i) {
        const double gap = own.value.values[i] - other.probes_[output][probe].want.value.values[i];
        gaps.push_back(std::isfinite(gap) ? std::abs(gap) : 0);
        if (own.bound.values[i] >= 0) own.bound.values[i] += gaps.back();
      }
    }
  }
}

bool Expectation::has_steps() const {
  // The bounds of the built-in ops allow for each step in f32. Those of a declared op are
  // estimates.
  return size_of(problem_.dtype()) == 2 || !problem_.op->plugin.empty();
}

void Expectation::add_steps() const {
  Probes stepped = OracleRunner(problem_, *reference_, inputs_, terms_, true).probe(choice_);
  for (size_t output = 0; output < probes_.size(); ++output) {
    for (size_t probe = 0; probe < probes_[output].size(); ++probe)
      probes_[output][probe].want.steps = std::move(stepped[output][probe].want.steps);
  }
  steps_added_ = true;
}

Assessment Expectation::assess(const Values& outputs, Accuracy least) const {
  Values ordered;
  for (const Operand& operand : problem_.outputs) {
    const Value* value = find_named(outputs, operand.name);
    if (value == nullptr) return {fmt::format("the output {} is missing", operand.name)};
    if (auto difference = shape_difference(*value, operand)) return {difference};
    if (value->tensor_count() > 0 && value->tensor(0).dtype() != operand.dtype) {
      return {fmt::format("{} is {}, not {}", operand.name, name_of(value->tensor(0).dtype()),
                          name_of(operand.dtype))};
    }
    ordered.push_back(*value);
  }
  const bool ordinary = least == Accuracy::ordinary && has_steps();
  Assessment assessment = assess_on(probes_, ordered, ordinary && steps_added_);
  if (assessment.fault && ordinary && !steps_added_) {
    add_steps();
    assessment = assess_on(probes_, ordered, true);
  }
  if (assessment.fault || share() == 1) return assessment;

  for (const Value& value : ordered) {
    for (int64_t item = 0; item < value.tensor_count(); ++item) {
      if (holds_poison(value.tensor(item)))
        return {fmt::format("part of {} was never written", value.name)};
    }
  }
  if (witness_.empty()) return assessment;
  const std::vector<Block> suspects = suspect_blocks(problem_, independent_, ordered, witness_);
  if (suspects.empty()) return assessment;
  OracleRunner oracle(problem_, *reference_, inputs_, terms_, ordinary);
  assessment.add(assess_on(oracle.probe_unsummed(suspects), ordered, ordinary));
  return assessment;
}

Assessment Expectation::assess_on(const Probes& probes, const Values& outputs,
                                  bool ordinary) const {
  Assessment assessment;
  for (size_t output = 0; output < probes.size(); ++output) {
    for (const Probe& probe : probes[output]) {
      assess_probe(outputs[output], output, probe, ordinary, assessment);
      if (assessment.fault) return assessment;
    }
  }
  return assessment;
}

void Expectation::assess_probe(const Value& value, size_t output, const Probe& probe, bool ordinary,
                               Assessment& assessment) const {
  const DType dtype = problem_.outputs[output].dtype;
  const Expected& want = probe.want;
  const std::vector<double> got = elements_of(value, output, probe);
  // An element that has cancelled to nearly nothing has a last place that says nothing.
  const double typical = typical_size(want.value.values);
  const double roundoff = is_float(dtype) ? limits_of(dtype).roundoff : 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const double wanted = want.value.values[i];
    const double tight = want.bound.values[i];
    const double error = std::abs(got[i] - wanted);
    // The first test settles nearly every element, and saves it a call.
    if (!(error < tight) && !is_acceptable(got[i], wanted, tight, dtype)) {
      const double bound = ordinary ? bound_with_steps(want, i, dtype) : tight;
      if (!ordinary || !is_acceptable(got[i], wanted, bound, dtype)) {
        assessment.fault = fault_at(output, probe, i, got[i], bound);
        return;
      }
      assessment.accuracy = Accuracy::ordinary;
    }
    const double size = std::max(std::abs(wanted), typical);
    // A last place is at least a roundoff, so most elements need no closer look.
    if (error > assessment.error_ulps * roundoff * size && std::isfinite(error) &&
        tight != kUnconstrained)
      assessment.error_ulps = std::max(assessment.error_ulps, ulps_in(error, dtype, size));
  }
}

std::string Expectation::fault_at(size_t output, const Probe& probe, size_t element, double got,
                                  double bound) const {
  const Operand& operand = problem_.outputs[output];
  const Matrix& values = probe.want.value;
  const double wanted = values.values[element];
  int64_t row = static_cast<int64_t>(element) / values.columns;
  int64_t column = static_cast<int64_t>(element) % values.columns;
  (independent_ == Independent::columns ? column : row) += probe.block.begin;
  const int digits = operand.dtype == DType::f64 ? 17 : 9;
  std::string text =
      fmt::format("{}, {}{}column {}: got {:.{}g}, expected {:.{}g}", operand.name,
                  operand.role != Role::shared ? fmt::format("item {}, ", probe.block.item) : "",
                  operand.is_ragged() || values.rows > 1 ? fmt::format("row {}, ", row) : "",
                  column, got, digits, wanted, digits);
  if (!std::isfinite(wanted)) return text;
  text += fmt::format(" within {:.2g}", bound);
  if (!std::isfinite(got) || wanted == 0) return text;
  return fmt::format("{} ({:.3g} ulps off)", text,
                     ulps_in(std::abs(got - wanted), operand.dtype, std::abs(wanted)));
}

}  // namespace jagbench

#include "harness/check/expectation.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "impl/core/named.h"
#include "impl/core/strided_runs.h"

namespace jagbench {
namespace {

/// Rows along the first dim. A dense vector or scalar is one row.
Matrix matrix_of(const Tensor& tensor, bool ragged) {
  if (!ragged && tensor.rank() < 2) return {1, tensor.elements(), tensor.to_doubles()};
  return {tensor.shape()[0], tensor.shape().without(0).product(), tensor.to_doubles()};
}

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

FloatLimits limits_for(const Problem& problem) {
  FloatLimits limits = limits_of(accumulator_of(problem.dtype()));
  // The oracle's own rounding is then as large as the kernel's.
  if (problem.dtype() == DType::f64) limits.roundoff *= 2;
  return limits;
}

/// Calls the oracle on one block after another.
class OracleRunner {
 public:
  OracleRunner(const Problem& problem, const Reference& reference, const Values& inputs,
               Terms terms)
      : reference_(reference),
        inputs_(inputs),
        call_{problem, limits_for(problem), terms,
              reference.divisor ? reference.divisor(problem, inputs) : 1},
        matrices_(problem.inputs.size()) {
    for (size_t i = 0; i < matrices_.size(); ++i) {
      const Operand& operand = problem.inputs[i];
      call_.inputs[operand.name] = &matrices_[i];
      if (operand.role == Role::shared)
        matrices_[i] = matrix_of(get_named(inputs, operand.name, "input").dense(), false);
    }
  }

  std::vector<Expected> operator()(const Block& block) {
    const Problem& problem = call_.problem;
    const Independent independent = reference_.independent_in(problem.pass);
    const bool same_item = std::exchange(loaded_item_, block.item) == block.item;
    call_.item = block.item;
    call_.first_row = independent == Independent::rows ? block.begin : 0;
    for (size_t i = 0; i < matrices_.size(); ++i) {
      const Operand& operand = problem.inputs[i];
      const bool whole = std::ranges::count(reference_.whole_inputs, operand.name) > 0;
      if (operand.role == Role::shared || (whole && same_item)) continue;
      matrices_[i] = matrix_of(block_of(get_named(inputs_, operand.name, "input"), operand, block,
                                        whole ? Independent::neither : independent),
                               operand.is_ragged());
    }
    std::vector<Expected> outputs;
    if (problem.pass != Pass::backward) outputs = reference_.forward(call_);
    if (problem.pass != Pass::forward)
      std::ranges::move(reference_.backward(call_), std::back_inserter(outputs));
    return outputs;
  }

  double divisor() const { return call_.divisor; }

 private:
  const Reference& reference_;
  const Values& inputs_;
  OracleCall call_;
  std::vector<Matrix> matrices_;
  int64_t loaded_item_ = -1;
};

Expected zeros(const Dims& shape) {
  const int64_t rows = shape.rank() < 2 ? 1 : shape[0];
  const Matrix matrix{rows, rows > 0 ? shape.product() / rows : 0,
                      std::vector<double>(static_cast<size_t>(shape.product()))};
  return {matrix, matrix, matrix};
}

void add_part(Expected& total, const Expected& part) {
  const auto width = static_cast<size_t>(total.value.columns);
  for (size_t row = 0; row < (part.rows ? part.rows->size() : total.value.rows); ++row) {
    const size_t target = part.rows ? static_cast<size_t>((*part.rows)[row]) : row;
    for (size_t from = row * width, to = target * width; from < (row + 1) * width; ++from, ++to) {
      total.value.values.at(to) += part.value.values.at(from);
      total.magnitude.values[to] += part.magnitude.values.at(from);
      double& bound = total.bound.values[to];
      const bool lifted = bound == kUnconstrained || part.bound.values.at(from) == kUnconstrained;
      bound = lifted ? kUnconstrained : bound + part.bound.values[from];
    }
  }
}

void finish_sum(Expected& total, double growth, double divisor, const FloatLimits& limits) {
  for (size_t i = 0; i < total.bound.values.size(); ++i) {
    const double magnitude = total.magnitude.values[i];
    double& bound = total.bound.values[i];
    if (std::isfinite(magnitude) && magnitude > limits.largest) bound = kUnconstrained;
    if (bound != kUnconstrained) bound = (bound + growth * limits.roundoff * magnitude) / divisor;
    total.value.values[i] /= divisor;
  }
  total.magnitude = {};
}

}  // namespace

bool is_acceptable(double got, double want, double bound, DType dtype) {
  if (bound == kUnconstrained || (got == want && bound >= 0)) return true;
  if (!std::isfinite(want)) return std::isnan(want) ? std::isnan(got) : got == want;
  // Written so that a NaN, in the result or in the bound, fails.
  return std::abs(got - want) < bound ||
         (got >= round_to(dtype, want - bound) && got <= round_to(dtype, want + bound));
}

std::optional<std::string> shape_difference(const Value& value, const Operand& operand) {
  if (value.is_ragged() != operand.is_ragged())
    return fmt::format("{} must be {}", operand.name, operand.is_ragged() ? "ragged" : "dense");
  if (operand.is_ragged() && value.tensor_count() != operand.lengths.size()) {
    return fmt::format("{} has {} items, not {}", operand.name, value.tensor_count(),
                       operand.lengths.size());
  }
  for (int64_t item = 0; item < value.tensor_count(); ++item) {
    const Dims got = value.tensor(item).shape();
    const Dims want = operand.is_ragged() ? operand.item_shape(item) : operand.shape;
    if (got != want) {
      return fmt::format("{}{} has the shape {}, not {}", operand.name,
                         operand.is_ragged() ? fmt::format(", item {},", item) : "", to_string(got),
                         to_string(want));
    }
  }
  return std::nullopt;
}

Expectation::Expectation(Problem problem, const Reference& reference, const Values& inputs,
                         Terms terms, double budget, uint64_t seed)
    : problem_(std::move(problem)),
      independent_(reference.independent_in(problem_.pass)),
      probes_(problem_.outputs.size()) {
  const bool all_summed = std::ranges::all_of(
      problem_.outputs, [&](const Operand& output) { return is_summed(output); });
  const BlockChoice choice =
      choose_blocks(problem_, independent_, all_summed ? kUnlimitedBudget : budget, seed);
  share_ = choice.share;
  bool any_summed = false;
  for (size_t output = 0; output < probes_.size(); ++output) {
    const Operand& operand = problem_.outputs[output];
    if (!is_summed(operand)) continue;
    any_summed = true;
    const bool shared = operand.role == Role::shared;
    for (int64_t item = 0; item < (shared ? 1 : problem_.batch()); ++item) {
      probes_[output].push_back(
          {{item, 0, 0}, zeros(shared ? operand.shape : operand.shape.without(0))});
    }
  }
  OracleRunner oracle(problem_, reference, inputs, terms);
  const auto run = [&](const std::vector<Block>& blocks, bool keep, bool sum) {
    for (const Block& block : blocks) {
      std::vector<Expected> outputs = oracle(block);
      for (size_t output = 0; output < probes_.size(); ++output) {
        const Operand& operand = problem_.outputs[output];
        if (!is_summed(operand) && keep)
          probes_[output].push_back({block, std::move(outputs.at(output))});
        if (is_summed(operand) && sum) {
          add_part(
              probes_[output][static_cast<size_t>(operand.role == Role::shared ? 0 : block.item)]
                  .want,
              outputs.at(output));
        }
      }
    }
  };
  run(choice.blocks, true, share_ == 1);
  if (!any_summed) return;
  // No sample can give a sum over all rows.
  if (share_ < 1)
    run(choose_blocks(problem_, independent_, kUnlimitedBudget, seed).blocks, false, true);
  for (size_t output = 0; output < probes_.size(); ++output) {
    const Operand& operand = problem_.outputs[output];
    if (!is_summed(operand)) continue;
    for (Probe& probe : probes_[output]) {
      const int64_t rows = operand.role == Role::shared ? problem_.lengths.total()
                                                        : problem_.lengths[probe.block.item];
      finish_sum(probe.want, sum_growth(rows, terms), oracle.divisor(), limits_for(problem_));
    }
  }
}

bool Expectation::is_summed(const Operand& output) const {
  return output.role == Role::shared ||
         (output.role == Role::per_item && independent_ == Independent::rows);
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
        if (error > 0) bound = error * (1 + std::abs(stated[i]));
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

std::optional<std::string> Expectation::first_fault(const Values& outputs) const {
  for (size_t output = 0; output < probes_.size(); ++output) {
    const Operand& operand = problem_.outputs[output];
    const Value* value = find_named(outputs, operand.name);
    if (value == nullptr) return fmt::format("the output {} is missing", operand.name);
    if (auto difference = shape_difference(*value, operand)) return difference;
    if (value->tensor_count() > 0 && value->tensor(0).dtype() != operand.dtype) {
      return fmt::format("{} is {}, not {}", operand.name, name_of(value->tensor(0).dtype()),
                         name_of(operand.dtype));
    }
    for (const Probe& probe : probes_[output]) {
      if (auto fault = fault_in(*value, output, probe)) return fault;
    }
    for (int64_t item = 0; share_ < 1 && item < value->tensor_count(); ++item) {
      if (holds_poison(value->tensor(item)))
        return fmt::format("part of {} was never written", operand.name);
    }
  }
  return std::nullopt;
}

std::optional<std::string> Expectation::fault_in(const Value& value, size_t output,
                                                 const Probe& probe) const {
  const Operand& operand = problem_.outputs[output];
  const Expected& want = probe.want;
  const std::vector<double> got = elements_of(value, output, probe);
  for (size_t i = 0; i < got.size(); ++i) {
    if (is_acceptable(got[i], want.value.values[i], want.bound.values[i], operand.dtype)) continue;
    int64_t row = static_cast<int64_t>(i) / want.value.columns;
    int64_t column = static_cast<int64_t>(i) % want.value.columns;
    (independent_ == Independent::columns ? column : row) += probe.block.begin;
    const int digits = operand.dtype == DType::f64 ? 17 : 9;
    return fmt::format(
        "{}, {}{}column {}: got {:.{}g}, expected {:.{}g}{}", operand.name,
        operand.role != Role::shared ? fmt::format("item {}, ", probe.block.item) : "",
        operand.is_ragged() || want.value.rows > 1 ? fmt::format("row {}, ", row) : "", column,
        got[i], digits, want.value.values[i], digits,
        std::isfinite(want.value.values[i]) ? fmt::format(" within {:.2g}", want.bound.values[i])
                                            : "");
  }
  return std::nullopt;
}

}  // namespace jagbench

#include "harness/check/expectation.h"

#include <cmath>
#include <cstring>

#include "impl/core/named.h"
#include "impl/core/strided_runs.h"

namespace jagbench {
namespace {

Matrix matrix_of(const Tensor& tensor, bool as_one_row) {
  if (as_one_row) return {1, tensor.elements(), tensor.to_doubles()};
  return {tensor.shape()[0], tensor.shape().without(0).product(), tensor.to_doubles()};
}

bool holds_poison(const Tensor& tensor) {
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

}  // namespace

bool is_acceptable(double got, double want, double bound, DType dtype) {
  if (bound == kUnconstrained) return true;
  if (std::isnan(want)) return std::isnan(got);
  if (std::isinf(want)) return got == want;
  // Written so that a NaN, in the result or in the bound, fails.
  return got >= round_to(dtype, want - bound) && got <= round_to(dtype, want + bound);
}

std::optional<std::string> shape_difference(const Value& value, const Operand& operand) {
  if (value.is_ragged() != operand.is_ragged()) {
    return fmt::format("{} must be {}", operand.name, operand.is_ragged() ? "ragged" : "dense");
  }
  if (operand.is_ragged() && value.tensor_count() != operand.lengths.size()) {
    return fmt::format("{} has {} items, not {}", operand.name, value.tensor_count(),
                       operand.lengths.size());
  }
  for (int64_t item = 0; item < value.tensor_count(); ++item) {
    const Dims got = value.tensor(item).shape();
    const Dims want =
        operand.is_ragged() ? operand.shape.with_front(operand.lengths[item]) : operand.shape;
    if (got != want) {
      return fmt::format("{}{} has the shape {}, not {}", operand.name,
                         operand.is_ragged() ? fmt::format(", item {},", item) : "", to_string(got),
                         to_string(want));
    }
  }
  return std::nullopt;
}

Expectation::Expectation(Problem problem, const Reference& reference, const Values& inputs,
                         double budget, uint64_t seed)
    : problem_(std::move(problem)),
      independent_(reference.independent),
      choice_(choose_blocks(problem_, independent_, budget, seed)) {
  OracleCall call{problem_.params, limits_of(accumulator_of(problem_.dtype()))};
  std::vector<Matrix> matrices(problem_.inputs.size());
  for (size_t i = 0; i < matrices.size(); ++i) {
    const Operand& operand = problem_.inputs[i];
    call.inputs[operand.name] = &matrices[i];
    if (operand.role != Role::shared) continue;
    matrices[i] =
        matrix_of(get_named(inputs, operand.name, "input").dense(), operand.shape.rank() < 2);
  }
  for (const Block& block : choice_.blocks) {
    for (size_t i = 0; i < matrices.size(); ++i) {
      const Operand& operand = problem_.inputs[i];
      if (operand.role == Role::shared) continue;
      const Value& value = get_named(inputs, operand.name, "input");
      matrices[i] = matrix_of(block_of(value, operand, block, independent_), false);
    }
    expected_.push_back(reference.oracle(call));
  }
}

void Expectation::replace_values(const Values& outputs) {
  for (size_t output = 0; output < problem_.outputs.size(); ++output) {
    const Operand& operand = problem_.outputs[output];
    const Value* value = find_named(outputs, operand.name);
    for (size_t block = 0; value != nullptr && block < expected_.size(); ++block) {
      expected_[block][output].value.values =
          block_of(*value, operand, choice_.blocks[block], independent_).to_doubles();
    }
  }
}

void Expectation::allow_difference_from(const Expectation& other) {
  for (size_t block = 0; block < expected_.size(); ++block) {
    for (size_t output = 0; output < expected_[block].size(); ++output) {
      Expected& own = expected_[block][output];
      for (size_t i = 0; i < own.value.values.size(); ++i) {
        const double gap = own.value.values[i] - other.expected_[block][output].value.values[i];
        if (std::isfinite(gap) && own.bound.values[i] >= 0) own.bound.values[i] += std::abs(gap);
      }
    }
  }
}

std::optional<std::string> Expectation::first_fault(const Values& outputs) const {
  for (size_t output = 0; output < problem_.outputs.size(); ++output) {
    const Operand& operand = problem_.outputs[output];
    const Value* value = find_named(outputs, operand.name);
    if (value == nullptr) return fmt::format("the output {} is missing", operand.name);
    if (auto difference = shape_difference(*value, operand)) return difference;
    if (value->tensor_count() > 0 && value->tensor(0).dtype() != operand.dtype) {
      return fmt::format("{} is {}, not {}", operand.name, name_of(value->tensor(0).dtype()),
                         name_of(operand.dtype));
    }
    for (size_t block = 0; block < expected_.size(); ++block) {
      if (auto fault = fault_in_block(block, output, *value)) return fault;
    }
    for (int64_t item = 0; share() < 1 && item < value->tensor_count(); ++item) {
      if (holds_poison(value->tensor(item))) {
        return fmt::format("part of {} was never written", operand.name);
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> Expectation::fault_in_block(size_t block, size_t output,
                                                       const Value& value) const {
  const Operand& operand = problem_.outputs[output];
  const Block& where = choice_.blocks[block];
  const Expected& want = expected_[block][output];
  const std::vector<double> got = block_of(value, operand, where, independent_).to_doubles();
  if (got.size() != want.value.values.size()) {
    throw std::logic_error(fmt::format("the oracle of {} gave the wrong shape", problem_.op->name));
  }
  for (size_t i = 0; i < got.size(); ++i) {
    if (is_acceptable(got[i], want.value.values[i], want.bound.values[i], operand.dtype)) continue;
    int64_t row = static_cast<int64_t>(i) / want.value.columns;
    int64_t column = static_cast<int64_t>(i) % want.value.columns;
    (independent_ == Independent::rows ? row : column) += where.begin;
    return fmt::format("{}, item {}, {}column {}: got {:.9g}, expected {:.9g}{}", operand.name,
                       where.item, operand.is_ragged() ? fmt::format("row {}, ", row) : "", column,
                       got[i], want.value.values[i],
                       std::isfinite(want.value.values[i])
                           ? fmt::format(" within {:.2g}", want.bound.values[i])
                           : "");
  }
  return std::nullopt;
}

}  // namespace jagbench

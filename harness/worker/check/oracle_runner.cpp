#include "harness/worker/check/oracle_runner.h"

#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "impl/core/named.h"
#include "suites/reference/tensor_cores.h"

namespace jagbench {
namespace {

/// Rows along the first dim. A dense vector or scalar is one row.
Matrix matrix_of(const Tensor& tensor, bool ragged) {
  if (!ragged && tensor.rank() < 2) return {1, tensor.elements(), tensor.to_doubles()};
  return {tensor.shape()[0], tensor.shape().without(0).product(), tensor.to_doubles()};
}

FloatLimits limits_for(const Problem& problem) {
  FloatLimits limits = limits_of(accumulator_of(problem.dtype()));
  // The oracle's own rounding is then as large as the kernel's.
  if (problem.dtype() == DType::f64) limits.roundoff *= 2;
  return limits;
}

StepRounding step_rounding(DType dtype) {
  const FloatLimits limits = limits_of(dtype);
  return {2 * limits.roundoff, 2 * limits.roundoff * limits.smallest_normal};
}

Expected zeros(const Dims& shape) {
  const int64_t rows = shape.rank() < 2 ? 1 : shape[0];
  const Matrix matrix{rows, rows > 0 ? shape.product() / rows : 0,
                      std::vector<double>(static_cast<size_t>(shape.product()))};
  return {matrix, matrix, matrix};
}

void add_part(Expected& total, const Expected& part) {
  const auto width = static_cast<size_t>(total.value.columns);
  const bool has_steps = !part.steps.values.empty();
  total.of_products = part.of_products;
  if (has_steps) total.steps.values.resize(total.value.values.size());
  for (size_t row = 0; row < (part.rows ? part.rows->size() : total.value.rows); ++row) {
    const size_t target = part.rows ? static_cast<size_t>((*part.rows)[row]) : row;
    for (size_t from = row * width, to = target * width; from < (row + 1) * width; ++from, ++to) {
      total.value.values.at(to) += part.value.values.at(from);
      total.magnitude.values[to] += part.magnitude.values.at(from);
      if (has_steps)
        total.steps.values[to] = std::hypot(total.steps.values[to], part.steps.values.at(from));
      double& bound = total.bound.values[to];
      const bool lifted = bound == kUnconstrained || part.bound.values.at(from) == kUnconstrained;
      bound = lifted ? kUnconstrained : bound + part.bound.values[from];
    }
  }
}

}  // namespace

bool is_summed(const Operand& output, Independent independent) {
  return output.role == Role::shared ||
         (output.role == Role::per_item && independent == Independent::rows);
}

double typical_size(const std::vector<double>& values) {
  const double total = std::transform_reduce(
      values.begin(), values.end(), 0.0, std::plus(),
      [](double value) { return std::isfinite(value) ? std::abs(value) : 0; });
  return total / static_cast<double>(std::max<size_t>(values.size(), 1));
}

OracleRunner::OracleRunner(const Problem& problem, const Reference& reference, const Values& inputs,
                           Terms terms, bool steps)
    : problem_(problem),
      reference_(reference),
      inputs_(inputs),
      independent_(reference.independent_in(problem.pass)),
      call_{problem, limits_for(problem), terms,
            reference.divisor ? reference.divisor(problem, inputs) : 1},
      matrices_(problem.inputs.size()) {
  if (steps) call_.step = step_rounding(problem.dtype());
  for (size_t i = 0; i < matrices_.size(); ++i) {
    const Operand& operand = problem.inputs[i];
    if (reference.reads_in_place(operand.name)) continue;
    call_.inputs[operand.name] = &matrices_[i];
    if (operand.role == Role::shared)
      matrices_[i] = matrix_of(get_named(inputs, operand.name, "input").dense(), false);
  }
}

std::vector<Expected> OracleRunner::run(const Block& block) {
  const bool same_item = std::exchange(loaded_item_, block.item) == block.item;
  call_.item = block.item;
  call_.first_row = independent_ == Independent::rows ? block.begin : 0;
  for (size_t i = 0; i < matrices_.size(); ++i) {
    const Operand& operand = problem_.inputs[i];
    const bool whole = std::ranges::count(reference_.whole_inputs, operand.name) > 0;
    const bool in_place = reference_.reads_in_place(operand.name);
    if ((operand.role == Role::shared && !in_place) || (whole && same_item)) continue;
    const Tensor part = block_of(get_named(inputs_, operand.name, "input"), operand, block,
                                 whole ? Independent::neither : independent_);
    if (in_place) {
      call_.tensors[operand.name] = part;
    } else {
      matrices_[i] = matrix_of(part, operand.is_ragged());
    }
  }
  if (problem_.pass == Pass::backward) return reference_.backward(call_);
  std::vector<Expected> outputs = reference_.forward(call_);
  if (problem_.pass == Pass::train)
    std::ranges::move(reference_.backward(call_), std::back_inserter(outputs));
  return outputs;
}

void OracleRunner::collect(const std::vector<Block>& blocks, bool keep, bool sum, Probes& probes) {
  for (size_t output = 0; keep && output < probes.size(); ++output) {
    if (!is_summed(problem_.outputs[output], independent_)) probes[output].reserve(blocks.size());
  }
  for (const Block& block : blocks) {
    std::vector<Expected> outputs = run(block);
    for (size_t output = 0; output < probes.size(); ++output) {
      const Operand& operand = problem_.outputs[output];
      if (!is_summed(operand, independent_)) {
        if (keep) probes[output].push_back({block, std::move(outputs.at(output))});
      } else if (sum) {
        const auto total = static_cast<size_t>(operand.role == Role::shared ? 0 : block.item);
        add_part(probes[output][total].want, outputs.at(output));
      }
    }
  }
}

void OracleRunner::finish_sum(const Operand& output, Probe& probe) const {
  const bool shared = output.role == Role::shared;
  const int64_t terms = shared ? problem_.lengths.total() : problem_.lengths[probe.block.item];
  Expected& total = probe.want;
  const ProductError error =
      total.of_products ? product_error(call_, terms) : ProductError{call_.growth(terms)};
  for (size_t i = 0; i < total.bound.values.size(); ++i) {
    const double magnitude = total.magnitude.values[i];
    double& bound = total.bound.values[i];
    if (std::isfinite(magnitude) && magnitude > call_.limits.largest) bound = kUnconstrained;
    // A plug-in's op does not say what the mean of nothing is.
    if (call_.divisor == 0 && !problem_.op->plugin.empty()) bound = kUnconstrained;
    double roundoffs = error.of_magnitude * magnitude;
    if (error.of_value > 0) roundoffs += error.of_value * std::abs(total.value.values[i]);
    if (bound != kUnconstrained)
      bound = (bound + roundoffs * call_.limits.roundoff) / call_.divisor;
    total.value.values[i] /= call_.divisor;
  }
  total.magnitude = {};
  // A loop over the items, as autograd makes, rounds the running total after each of them.
  const double totals = shared ? std::sqrt(1 + static_cast<double>(problem_.batch()) / 2) : 1;
  for (size_t i = 0; i < total.steps.values.size(); ++i) {
    double& steps = total.steps.values[i];
    steps = kScatter * totals * steps / call_.divisor + 2 * call_.step.of(total.value.values[i]);
  }
}

Probes OracleRunner::probe(const BlockChoice& choice) {
  Probes probes(problem_.outputs.size());
  bool any_summed = false;
  for (size_t output = 0; output < probes.size(); ++output) {
    const Operand& operand = problem_.outputs[output];
    if (!is_summed(operand, independent_)) continue;
    any_summed = true;
    const bool shared = operand.role == Role::shared;
    for (int64_t item = 0; item < (shared ? 1 : problem_.batch()); ++item) {
      probes[output].push_back(
          {{item, 0, 0}, zeros(shared ? operand.shape : operand.shape.without(0))});
    }
  }
  collect(choice.blocks, true, choice.share == 1, probes);
  // No sample can give a sum over all rows.
  if (any_summed && choice.share < 1)
    collect(all_blocks(problem_, independent_), false, true, probes);
  for (size_t output = 0; output < probes.size(); ++output) {
    if (!is_summed(problem_.outputs[output], independent_)) continue;
    for (Probe& total : probes[output]) finish_sum(problem_.outputs[output], total);
  }
  return probes;
}

Probes OracleRunner::probe_unsummed(const std::vector<Block>& blocks) {
  Probes probes(problem_.outputs.size());
  collect(blocks, true, false, probes);
  return probes;
}

Values OracleRunner::unsummed_values() {
  call_.values_only = true;
  Values values;
  for (const Operand& operand : problem_.outputs)
    values.push_back(allocate_as_list(operand, default_allocator()));
  for (const Block& block : all_blocks(problem_, independent_)) {
    const std::vector<Expected> outputs = run(block);
    for (size_t output = 0; output < values.size(); ++output) {
      const Operand& operand = problem_.outputs[output];
      if (!is_summed(operand, independent_))
        block_of(values[output], operand, block, independent_).assign(outputs[output].value.values);
    }
  }
  return values;
}

}  // namespace jagbench

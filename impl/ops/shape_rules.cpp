#include "impl/ops/shape_rules.h"

#include "impl/core/error.h"

namespace jagbench {
namespace {

void require_float(const Operand& operand) {
  if (!is_float(operand.dtype)) {
    refuse("{} must be of a float type, got {}", operand.name, name_of(operand.dtype));
  }
}

}  // namespace

const Operand& require_ragged(const Problem& problem, std::string_view name) {
  const Operand& operand = problem.input(name);
  if (!operand.is_ragged()) refuse("{} must be ragged, got {}", name, shape_text(operand));
  require_float(operand);
  return operand;
}

int64_t require_rows(Problem& problem, std::string_view name, int64_t width_if_unknown) {
  const Operand& operand = require_ragged(problem, name);
  if (operand.has_no_items() && operand.shape.rank() == 0) {
    problem.input(name).shape = {width_if_unknown};
  }
  if (operand.shape.rank() != 1 || operand.grids) {
    refuse("{} must have items <L, D>, got {}", name, shape_text(operand));
  }
  return operand.shape[0];
}

const Operand& require_dense(const Problem& problem, std::string_view name, int rank) {
  const Operand& operand = problem.input(name);
  if (operand.is_ragged() || operand.shape.rank() != rank) {
    refuse("{} must be dense and of rank {}, got {}", name, rank, shape_text(operand));
  }
  require_float(operand);
  return operand;
}

void require_shape(const Problem& problem, std::string_view name, const Dims& shape) {
  if (!problem.has_input(name)) return;
  const Operand& operand = require_dense(problem, name, shape.rank());
  if (operand.shape != shape) {
    refuse("{} must have the shape {}, got {}", name, to_string(shape), shape_text(operand));
  }
}

void require_same_items(const Operand& first, const Operand& second) {
  if (first.lengths.size() != second.lengths.size()) {
    refuse("{} has {} items but {} has {}", first.name, first.lengths.size(), second.name,
           second.lengths.size());
  }
  if (first.shape != second.shape) {
    refuse("{} has items {} but {} has {}", first.name, shape_text(first), second.name,
           shape_text(second));
  }
  for (int64_t item = 0; item < first.lengths.size(); ++item) {
    if (first.item_shape(item) != second.item_shape(item)) {
      refuse("item {} is {} in {} but {} in {}", item, to_string(first.item_shape(item)),
             first.name, to_string(second.item_shape(item)), second.name);
    }
  }
}

Operand ragged_output(std::string name, const Operand& like, const Dims& row) {
  return {std::move(name), Role::ragged, like.dtype, row, like.lengths, like.grids};
}

void same_rows(Problem& problem) {
  const int64_t width = require_rows(problem, "x");
  problem.outputs = {ragged_output("y", problem.input("x"), {width})};
}

std::function<double(const Problem&, int64_t)> flops_per_element(double per_element) {
  return [per_element](const Problem& problem, int64_t rows) {
    return per_element * static_cast<double>(rows) *
           static_cast<double>(problem.inputs.front().shape.product());
  };
}

}  // namespace jagbench

#pragma once

#include <string>
#include <string_view>

#include "impl/ops/op.h"

// The demands that ops' shape rules are made of. Each refuses with the input's name and shape.
namespace jagbench {

/// A ragged float input, with rows of any shape.
const Operand& require_ragged(const Problem& problem, std::string_view name);

/// A ragged float input of items <L, D>; returns D. A batch of no items cannot tell its width, so
/// it is given `width_if_unknown`.
int64_t require_rows(Problem& problem, std::string_view name, int64_t width_if_unknown = 0);

/// A dense float input of `rank` dims.
const Operand& require_dense(const Problem& problem, std::string_view name, int rank);

/// A dense float input of exactly `shape`. An optional one that was left out passes.
void require_shape(const Problem& problem, std::string_view name, const Dims& shape);

/// Two ragged inputs with equal lengths, compared by value, and rows of one shape.
void require_same_items(const Operand& first, const Operand& second);

/// An output with the lengths of `like` and rows of `row`.
Operand ragged_output(std::string name, const Operand& like, const Dims& row);

/// The whole rule of an op from `x` <L, D> to `y` <L, D>.
void same_rows(Problem& problem);

/// `per_element` operations on each element of the first input.
std::function<double(const Problem&, int64_t)> flops_per_element(double per_element);

}  // namespace jagbench

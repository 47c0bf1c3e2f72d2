#pragma once

#include <string>
#include <string_view>

#include "impl/ops/op.h"

// The demands that ops' shape rules are made of. Each refuses with the input's name and shape.
namespace jagbench {

/// A ragged input of any type.
const Operand& require_batch(const Problem& problem, std::string_view name);

/// A ragged float input, with rows of any shape.
const Operand& require_ragged(const Problem& problem, std::string_view name);

/// A ragged float input of items <L, D>; returns D. A batch of no items cannot tell its width, so
/// it is given `width_if_unknown`.
int64_t require_rows(Problem& problem, std::string_view name, int64_t width_if_unknown = 0);

/// A ragged float input whose rows hold heads. `items` is its shape for messages.
const Operand& require_heads(Problem& problem, std::string_view name, const char* items);

/// A dense i64 input with an element for each item, which are returned.
const std::vector<int64_t>& require_index_an_item(Problem& problem, std::string_view name,
                                                  int64_t items);

/// A dense float input of `rank` dims.
const Operand& require_dense(const Problem& problem, std::string_view name, int rank);

/// A dense float input of exactly `shape`. An optional one that was left out passes.
void require_shape(const Problem& problem, std::string_view name, const Dims& shape);

/// Two ragged inputs with the same number of items.
void require_same_batch(const Operand& first, const Operand& second);

/// Two with one ragged dim and equal lengths, whatever their rows hold.
void require_same_lengths(const Operand& first, const Operand& second);

/// Two ragged inputs with equal lengths, compared by value, and rows of one shape.
void require_same_items(const Operand& first, const Operand& second);

/// A ragged input of i64 items <L>, each element in [0, limit) or else `allowed`.
Operand& require_indices(Problem& problem, std::string_view name, int64_t limit,
                         std::optional<int64_t> allowed = std::nullopt);

/// Makes the first input planar. It must have two ragged dims.
void pad_as_planes(Problem& problem);

/// The same for one that must have items <H, W, C> with one C, which is returned.
int64_t require_images(Problem& problem);

/// Has each item's work depend on its rows in `other` too.
void pair_lengths(Problem& problem, const Operand& other);
void pair_lengths(Problem& problem, const Lengths& other);

/// `value`, which the parameter `name` holds, if it is whole and in [least, most].
int64_t require_whole(std::string_view name, double value, int64_t least, int64_t most);

/// The parameter `name`, if it is finite and at least 0.
double require_not_negative(const Problem& problem, std::string_view name);

/// An output with the lengths of `like` and rows of `row`.
Operand ragged_output(std::string name, const Operand& like, const Dims& row);

/// The whole rule of an op from `x` <L, D> to `y` <L, D>.
void same_rows(Problem& problem);

/// The same from `x` <L, ...>.
void same_shape(Problem& problem);

/// The whole rule of a reduction, from `x` <L, D> to `y` (B, D).
void one_row_an_item(Problem& problem);

/// `per_element` operations on each element of the first input.
std::function<double(const Problem&, Extent)> flops_per_element(double per_element);

/// For counts of operations, which may pass 64 bits.
template <class... Sizes>
double product_of(Sizes... sizes) {
  return (static_cast<double>(sizes) * ...);
}

}  // namespace jagbench

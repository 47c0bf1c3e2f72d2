#pragma once

#include "harness/model/axes.h"
#include "harness/supervisor/sizes/size_source.h"
#include "suites/cases/input_spec.h"

namespace jagbench {

// What a sweep's axes mean to each op. It all follows from the SizeKind that the op declares.

/// Null if the op cannot take the kind of sizes that `source` holds.
const Variant* variant_for(const Reference& reference, const SizeSource& source);

/// A point of a grid, with the parameters, the dim and the size axes that the op really gets.
/// If the op has weights, they are set even where they are changing, for an exclusion to name.
Axes fitted_to_op(Axes axes, const Op& op, const Variant& variant);

/// Whether a plug-in's op has a size that is none of its axes, and so is the dim.
bool follows_dim(const Variant& variant);

/// `axes.dim`, times each of the size axes that must divide it.
int64_t divisible_dim(const Axes& axes);

/// Refuses a source of keys that cannot go with the queries'.
void require_keys_for(const Axes& axes, const SizeSource& queries, const SizeSource& keys);

InputSpec input_spec_of(const Axes& axes, const Variant& variant, Lengths lengths);

}  // namespace jagbench

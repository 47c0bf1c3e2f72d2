#pragma once

#include "harness/worker/check/expectation.h"

namespace jagbench {

/// How far a gradient by differences may be from the true one, relative to 1 plus its size: the
/// step squared, plus the loss's rounding over the step, with a hundredfold margin.
inline constexpr double kDifferenceError = 1e-7;

/// The gradients of sum(y grad_y), by central differences of the oracle's forward pass. They owe
/// nothing to any formula for a gradient. `problem` is a small backward pass in f64.
Values gradients_by_differences(const Problem& problem, const Reference& reference,
                                const Values& inputs);

}  // namespace jagbench

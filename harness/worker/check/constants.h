#pragma once

#include "harness/model/axes.h"

namespace jagbench {

/// The problem's inputs that are constant under that setting, with nothing made of them yet. Each
/// backend needs its own, or the first would hold the memory and do the work for the others.
ConstantWeights fresh_constants(const Problem& problem, Weights weights);

/// `values`, but for the `constants`, which are those of `original`.
Values keeping_constants(Values values, const Values& original, const ConstantWeights& constants);

}  // namespace jagbench

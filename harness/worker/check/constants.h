#pragma once

#include "harness/model/axes.h"
#include "impl/backends/backend.h"

namespace jagbench {

/// The problem's inputs that are constant under that setting, with nothing made of them yet. Each
/// backend needs its own, or the first would hold the memory and do the work for the others.
ConstantWeights fresh_constants(const Problem& problem, Weights weights);

/// To end the reason of a backend that was right until its inputs changed. Empty unless it is a
/// user's, and the weights were among them and could have been constant.
std::string kept_weights_hint(const Backend& backend, const Problem& problem, bool were_constant);

/// `values`, but for the `constants`, which are those of `original`.
Values keeping_constants(Values values, const Values& original, const ConstantWeights& constants);

}  // namespace jagbench

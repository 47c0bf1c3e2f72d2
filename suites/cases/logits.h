#pragma once

#include <vector>

#include "suites/cases/generated.h"

namespace jagbench {

/// For an op that takes a softmax: long runs of -inf, and logits or scores below each finite number
/// that kernels use in place of -inf. `base` is as for `case_of`.
std::vector<GeneratedCase> logit_cases(const Op& op, const Reference& reference,
                                       const Variant& variant, const InputSpec& base);

}  // namespace jagbench

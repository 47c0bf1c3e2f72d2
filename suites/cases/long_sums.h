#pragma once

#include <vector>

#include "suites/cases/generated.h"

namespace jagbench {

/// Cases for the faults of a long sum that a 16-bit result hides on random terms: a 16-bit
/// accumulator, and a lost last term. `base` is as for `case_of`.
std::vector<GeneratedCase> long_sum_cases(const Op& op, const Reference& reference,
                                          const Variant& variant, const InputSpec& base);

}  // namespace jagbench

#pragma once

#include <vector>

#include "suites/cases/generated.h"

namespace jagbench {

/// A CUDA grid has at most 65,535 blocks along y and z, and a 16-bit index counts as far.
inline constexpr int64_t kLaunchLimit = 65536;

/// Cases that go past the block sizes and launch limits of real kernels, each along one dim and
/// thin in the others, as far as the op's cost allows; and one that is called many times. `base` is
/// as for `case_of`.
std::vector<GeneratedCase> real_size_cases(const Op& op, const Reference& reference,
                                           const Variant& variant, const InputSpec& base);

}  // namespace jagbench

#pragma once

#include <string>
#include <vector>

namespace jagbench::cpu {

/// The instruction sets that kernels were compiled for and this CPU can run, best first.
std::vector<std::string> simd_targets();

/// Makes kernels created from now on use `target`, one of `simd_targets()`. Affects the process.
void use_simd_target(const std::string& target);

}  // namespace jagbench::cpu

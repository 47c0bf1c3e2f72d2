#include "impl/kernels/cpu/simd.h"

#include <hwy/targets.h>

#include "impl/core/error.h"

namespace jagbench::cpu {
namespace {

/// Read once: after `use_simd_target`, Highway reports only the chosen one.
const std::vector<int64_t>& runnable_targets() {
  static const std::vector<int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

}  // namespace

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const int64_t target : runnable_targets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

void use_simd_target(const std::string& target) {
  const size_t index = choice_index("instruction set", target, simd_targets());
  hwy::SetSupportedTargetsForTest(runnable_targets()[index]);
}

}  // namespace jagbench::cpu

#pragma once

#include <string>
#include <vector>

#include "suites/cases/recipe.h"

namespace jagbench {

struct GeneratedCase {
  std::string name;
  Recipe recipe;
};

/// The conformance cases of one op: every family of faults, in each of its variants.
std::vector<GeneratedCase> generated_cases(const Reference& reference, DType dtype, uint64_t seed);

}  // namespace jagbench

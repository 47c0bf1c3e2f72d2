#pragma once

#include <string>
#include <vector>

#include "suites/cases/generated.h"

namespace jagbench {

/// The names of the cases that would make `test` redundant for a backend that passed one of them.
/// They are the one that it is a fallback for, and the same batches in earlier variants that take
/// the same path through a kernel. They need not exist. Only the slowest cases have the latter:
/// those past a launch limit, and repeated calls.
std::vector<std::string> stand_ins_for(const GeneratedCase& test, const Op& op,
                                       const Reference& reference);

}  // namespace jagbench

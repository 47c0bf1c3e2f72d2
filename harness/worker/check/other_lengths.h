#pragma once

#include <vector>
#include "harness/model/case_file.h"

namespace jagbench {

/// Calls with the item count and the total rows of `example`, and other lengths: its items in the
/// opposite order; with rows moved to the longest; and with only a second batch, such as the keys,
/// in the opposite order. Any that changes nothing, or that the op refuses, is left out.
std::vector<Example> with_other_lengths(const Example& example);

}  // namespace jagbench

#pragma once

#include "impl/ops/op.h"

namespace jagbench {

/// For an op that turns heads of `head_size` by the parameter `theta`.
void require_rotation(const Problem& problem, int64_t head_size);

}  // namespace jagbench

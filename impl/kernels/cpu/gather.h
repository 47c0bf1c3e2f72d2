#pragma once

#include "impl/core/ragged.h"
#include "impl/kernels/kernel.h"

namespace jagbench::cpu {

/// Copies items of `batch` into the segments of `target`, its only operand, sharing the work by
/// bytes. Rows beyond an item's end are filled with `padding_byte`.
void gather_items(const Ragged& batch, const Launch& target, int padding_byte,
                  const Threads& threads);

}  // namespace jagbench::cpu

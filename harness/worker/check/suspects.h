#pragma once

#include <vector>

#include "harness/worker/check/blocks.h"

namespace jagbench {

/// The few rows, columns or items in which `outputs` differ most from `witness`, another
/// computation of them. A wrong row differs by more than any rounding, so it is among these, and
/// the oracle need judge no others. Both have the problem's outputs in its order.
std::vector<Block> suspect_blocks(const Problem& problem, Independent independent,
                                  const Values& outputs, const Values& witness);

}  // namespace jagbench

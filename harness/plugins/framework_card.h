#pragma once

#include "impl/kernels/card.h"

namespace jagbench {

/// The card as the hosting interpreter's PyTorch reaches it. A Python worker then has one runtime
/// and one stream, and needs none of our CUDA code. Without such a card, its members throw
/// Unsupported.
Card& framework_card();

}  // namespace jagbench

#pragma once

#include "impl/ops/operand.h"

namespace jagbench {

/// The items of a ragged `operand`, as a list of views of `whole`, in which they lie back to back.
Value cut_into_items(const Tensor& whole, const Operand& operand, const Allocator& allocator);

}  // namespace jagbench

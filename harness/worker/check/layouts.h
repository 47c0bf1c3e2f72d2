#pragma once

#include "harness/model/axes.h"
#include "impl/ops/operand.h"

namespace jagbench {

/// Memory for `operand` in `layout`, holding the elements of `source`. Whatever lies between the
/// elements is NaN or inf. `source` is null in a dry run.
Value present(const Operand& operand, const Value* source, Layout layout,
              const Allocator& allocator);

/// `inputs` with each float tensor made to repeat along the dim that Layout::expanded gives stride
/// 0.
Values repeated(const Values& inputs);

/// Views of the items that lie back to back in a contiguous tensor. Items that are ragged in
/// several dims have no offsets, so this is as near as they come to being packed.
Value cut_into_items(const Tensor& whole, const Operand& operand, const Allocator& allocator);

}  // namespace jagbench

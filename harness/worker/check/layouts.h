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

}  // namespace jagbench

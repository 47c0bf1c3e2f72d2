#pragma once

#include <string>
#include <vector>

#include "impl/ops/operand.h"

namespace jagbench {

/// How a backend is handed its ragged inputs. The elements are the same in all.
enum class Layout : uint8_t {
  contiguous,  ///< A list of separate contiguous tensors.
  transposed,  ///< Packed, with the ragged dim last in memory.
  holes,       ///< Packed, with unused rows after each item.
  packed,      ///< Values and offsets.
  offset,      ///< Packed from an unaligned address, with unused rows before and after.
  strided,     ///< A list of slices of wider tensors. Dense inputs are slices too.
  expanded,    ///< A list with a stride of 0 in each item. It needs inputs from `repeated`.
};

/// In the order of the enumeration.
const std::vector<std::string>& layout_names();
const std::string& name_of(Layout layout);
Layout parse_layout(std::string_view name);
/// The layouts that can be timed are the first this many.
inline constexpr size_t kTimedLayouts = 3;

/// Memory for `operand` in `layout`, holding the elements of `source`. Whatever lies between the
/// elements is NaN or inf. `source` is null in a dry run.
Value present(const Operand& operand, const Value* source, Layout layout,
              const Allocator& allocator);

/// `inputs` with each float tensor made to repeat along the dim that Layout::expanded gives stride
/// 0.
Values repeated(const Values& inputs);

}  // namespace jagbench

#pragma once

#include <optional>
#include <string_view>

#include "harness/supervisor/sizes/files/table.h"

namespace jagbench {

/// The separator, the header and the columns of the table that starts with the lines `head`. Empty
/// if it is not one of several columns.
std::optional<TableLayout> table_layout(std::string_view head, const SizeOptions& options);

}  // namespace jagbench

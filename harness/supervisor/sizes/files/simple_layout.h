#pragma once

#include <optional>
#include <string_view>

#include "harness/supervisor/sizes/files/table.h"

// Simple files: one length a line, or images under a header that names a height and a width, with
// any lines of words above. Stored cell ids rest on what these read as, so that must not change.
namespace jagbench {

/// `head` is the file's first lines. Refuses it if no sizes start there.
TableLayout simple_layout(std::string_view head, const SizeOptions& options);

/// Empty unless no column was asked for, and the first rows read without a fault.
std::optional<TableLayout> proven_simple_layout(std::string_view head, const SizeOptions& options);

}  // namespace jagbench

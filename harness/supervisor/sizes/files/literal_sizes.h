#pragma once

#include <string_view>

#include "harness/supervisor/sizes/files/literal_reader.h"
#include "harness/supervisor/sizes/files/size_collector.h"

namespace jagbench {

/// Reads the sizes in JSON, JSON Lines or a pasted Python value. `head` is the start of `text`.
/// `is_json_lines` is whether the file's name says so, which matters only if it has one record.
void read_literal_sizes(TextStream& text, std::string_view head, bool is_json_lines,
                        SizeCollector& sizes);

}  // namespace jagbench

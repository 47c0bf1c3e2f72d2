#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// The lines and fields of a size file, as people and spreadsheets write them.
namespace jagbench {

/// Of ASCII letters.
std::string lower_case(std::string_view text);

/// A line without its comment, and the empty columns that a spreadsheet leaves on either side.
std::string_view only_field(std::string_view line);

/// Whether it is words, and not a size that is missing or mistyped.
bool is_heading(std::string_view field);

/// Refuses anything but one whole number in [least, most].
int64_t parse_length(std::string_view field, int64_t least, int64_t most);

}  // namespace jagbench

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace jagbench {

/// A user's file as UTF-8 with "\n" line ends, whether it was saved as UTF-8 or UTF-16, with or
/// without a byte-order mark, and with any line ending. Refusals name the file.
std::string read_text_file(const std::filesystem::path& path);

/// Views into `text`; there is always at least one.
std::vector<std::string_view> split(std::string_view text, char separator);

/// Without the spaces, tabs and no-break spaces at either end.
std::string_view trim(std::string_view text);

}  // namespace jagbench

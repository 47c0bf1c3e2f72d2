#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace jagbench {

/// All of a user's file, as a TextStream gives it. Refusals name the file.
std::string read_text_file(const std::filesystem::path& path);

/// Views into `text`; there is always at least one.
std::vector<std::string_view> split(std::string_view text, char separator);

/// Of ASCII letters.
std::string lower_case(std::string_view text);

/// Without the spaces, tabs and no-break spaces at either end.
std::string_view trim(std::string_view text);

}  // namespace jagbench

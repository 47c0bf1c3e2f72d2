#pragma once

#include <string>
#include <string_view>

// A file that a flag names. An empty path means that the flag was not given.
namespace jagbench {

/// Leaves what the file holds, and does not create it.
void require_writable(std::string_view flag, const std::string& path);
void write_output(std::string_view flag, const std::string& path, const std::string& text);

}  // namespace jagbench

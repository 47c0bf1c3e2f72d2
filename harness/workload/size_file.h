#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace jagbench {

/// No item is longer than this: a larger number in a file is a timestamp or an id.
inline constexpr int64_t kLongestItem = int64_t{1} << 36;

struct SizeFile {
  std::vector<int64_t> lengths;
  /// Lines of words above the first length, which were passed over.
  std::vector<std::string> headings;
};

/// Reads one length a line, passing over blank lines and "#" comments. Refuses anything else with
/// the file, the line and the value.
SizeFile read_size_file(const std::filesystem::path& path);

}  // namespace jagbench

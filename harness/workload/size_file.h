#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace jagbench {

/// No item is longer than this: a larger number in a file is a timestamp or an id.
inline constexpr int64_t kLongestItem = int64_t{1} << 36;

struct SizeFile {
  /// Or the heights of images.
  std::vector<int64_t> lengths;
  /// Empty unless it holds images.
  std::vector<int64_t> widths;
  /// Whether two columns without a header were taken for the height and the width.
  bool columns_assumed = false;
  /// Lines of words above the first length, which were passed over.
  std::vector<std::string> headings;
};

/// Reads one length a line, or a height and a width under a header that names them, passing over
/// blank lines and "#" comments. With `expect_images`, two columns need no header. Refuses anything
/// else with the file, the line and the value.
SizeFile read_size_file(const std::filesystem::path& path, bool expect_images = false);

}  // namespace jagbench

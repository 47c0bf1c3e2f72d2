#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>
#include "harness/model/spec.h"

namespace jagbench {

/// Of an image. A larger number is an area, an id or a file's size.
inline constexpr int64_t kLongestSide = int64_t{1} << 20;

/// How a file's numbers become sizes. `scale`, `offsets` and `max_length` leave images alone.
struct SizeOptions {
  /// A name or a number from 1, or those of a height and a width with a comma between. If empty,
  /// the column that is clearly the size.
  std::string column{};
  std::optional<double> scale{};
  /// Whether the numbers are running totals.
  bool offsets = false;
  std::optional<int64_t> max_length{};
  /// Whether two columns without a header are a height and a width.
  bool expect_images = false;
};

struct SizeFile {
  /// Or the heights of images.
  std::vector<int64_t> lengths;
  /// Empty unless it holds images.
  std::vector<int64_t> widths;
  /// What was chosen or passed over, which the user should hear of.
  std::vector<std::string> notes;
};

/// Whether `path` stands for standard input: it is "-", and no file has that name.
bool is_standard_input(const std::string& path);
/// For messages.
std::string printable_name(const std::string& path);

/// Reads a file of any format in docs/size-files.md, a folder of images or standard input. It
/// leaves `max_length` to the caller. Refusals give the file, the line and the value.
SizeFile read_size_file(const std::string& path, const SizeOptions& options);

}  // namespace jagbench

#pragma once

#include <optional>
#include <string_view>

#include "harness/workload/size_file.h"

namespace jagbench {

/// Where the lines of a size file hold an image's height and width.
class ImageColumns {
 public:
  /// If `line` is a header that names both, perhaps behind a "#" as NumPy writes it. A column named
  /// "count" repeats its line, and any other is passed over.
  static std::optional<ImageColumns> named_by(std::string_view line);
  /// If `line` has just two columns, which are then the height and the width. Refuses more.
  static std::optional<ImageColumns> unnamed(std::string_view line);

  /// Whether `line` has several columns, so that the header was no title above plain lengths.
  bool could_hold(std::string_view line) const;
  /// Adds the line's images to `file`.
  void read(std::string_view line, SizeFile& file) const;

 private:
  bool named_ = false;
  bool commented_ = false;
  char separator_ = ',';
  size_t columns_ = 0;
  size_t height_ = 0;
  size_t width_ = 0;
  std::optional<size_t> count_;
};

}  // namespace jagbench

#pragma once

#include <filesystem>

#include <cstdint>
#include <istream>
#include <optional>
#include "harness/supervisor/sizes/files/size_file.h"

namespace jagbench {

struct ImageSides {
  int64_t height = 0;
  int64_t width = 0;
};

/// From the header of a PNG, JPEG, GIF, BMP, WebP or TIFF image; for JPEG and TIFF, once it is
/// turned upright. Empty for any other file. Refuses a header that is damaged or cut short.
std::optional<ImageSides> read_image_sides(std::istream& file);

/// The sizes of the images in a folder and those below it, in the order of their names.
SizeFile read_image_folder(const std::filesystem::path& folder);

}  // namespace jagbench

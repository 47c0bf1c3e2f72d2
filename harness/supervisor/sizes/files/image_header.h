#pragma once

#include <cstdint>
#include <istream>
#include <optional>

namespace jagbench {

struct ImageSides {
  int64_t height = 0;
  int64_t width = 0;
};

/// From the header of a PNG, JPEG, GIF, BMP, WebP or TIFF image; for JPEG and TIFF, once it is
/// turned upright. Empty for any other file. Refuses a header that is damaged or cut short.
std::optional<ImageSides> read_image_sides(std::istream& file);

}  // namespace jagbench

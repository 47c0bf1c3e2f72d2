#pragma once

#include <filesystem>

#include "harness/supervisor/sizes/files/size_file.h"

namespace jagbench {

/// The sizes of the images in a folder and those below it, in the order of their names.
SizeFile read_image_folder(const std::filesystem::path& folder);

}  // namespace jagbench

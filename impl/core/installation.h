#pragma once

#include <filesystem>

namespace jagbench {

/// The folder that holds `bin`, `lib` and `share`: the one above this code's own file, which is the
/// program or a module that an interpreter has loaded.
const std::filesystem::path& installation_prefix();

}  // namespace jagbench

#pragma once

#include "impl/backends/backend.h"

namespace jagbench {

/// The backends of the plug-in at `path`, which stays loaded. This runs the plug-in's code. Refuses
/// a file that is not a plug-in, or is one of another ABI version.
std::vector<Backend> load_shared_object(const std::string& path);

}  // namespace jagbench

#pragma once

#include <string>
#include <vector>

#include "harness/model/catalog.h"

namespace jagbench {

/// What the scripts of `jagbench completion` call, with the command line up to the cursor.
inline constexpr const char* kCompleteCommand = "--complete";

/// The words that could stand for the line's last. With none, the shell offers files.
std::vector<std::string> completions_of(const Catalog& catalog, const std::string& line);

}  // namespace jagbench

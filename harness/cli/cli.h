#pragma once

#include <string>
#include <vector>

#include "harness/model/catalog.h"

namespace jagbench {

/// Runs a command line, program name first, and returns its exit status.
int run_cli(const std::vector<std::string>& arguments, const Catalog& catalog);

}  // namespace jagbench

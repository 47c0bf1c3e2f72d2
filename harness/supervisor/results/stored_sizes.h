#pragma once

#include <filesystem>

#include "harness/supervisor/plan/plan.h"

namespace jagbench {

// A run keeps the sizes that its files gave, so that it can be repeated without them or a reader.

/// Writes those that `run` lacks. Returns their paths from there.
StoredSizes store_sizes(const Plan& plan, const std::filesystem::path& run);
void store_sizes(const SizeSource& source, const std::filesystem::path& run);

/// Gives the run `to` those of the run `from`.
void copy_stored_sizes(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace jagbench

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "harness/text/json.h"

namespace jagbench {

/// A run's folder, read whole and left as it is.
struct StoredRun {
  Json header;
  /// One for each id: the last that was written. Those that are ok have a time and a peak.
  std::vector<Json> records;
  std::vector<std::string> warnings{};
};

/// Refuses a folder that is no run, is of a newer format, is damaged or has no cell.
StoredRun read_run(const std::filesystem::path& folder);

}  // namespace jagbench

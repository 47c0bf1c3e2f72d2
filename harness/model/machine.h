#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "harness/model/text/json.h"

namespace jagbench {

struct Machine {
  std::string host;
  std::string cpu;
  int cores = 1;  ///< That this process may use, given its affinity mask and its cgroup's quota.
  int64_t memory_bytes = 0;
  std::optional<int64_t> cache_bytes;  ///< Of the last level, as seen from one core.
  std::string os;
  std::string simd;
};

const Machine& this_machine();
Json machine_to_json(const Machine& machine);

/// The cores in this process's affinity mask.
int cores_in_affinity_mask();

/// What can be allocated now without swapping or passing a cgroup's limit. `root` is the file
/// system's.
int64_t free_memory_bytes(const std::filesystem::path& root = "/");

}  // namespace jagbench

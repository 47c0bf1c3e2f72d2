#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

namespace jagbench::cpu {

struct LastLevelCaches {
  /// Of one of them. Unknown where the system does not tell.
  std::optional<int64_t> bytes;
  int count = 1;
};

/// Those that serve `cores`. `root` is the file system's.
LastLevelCaches last_level_caches(const std::vector<int>& cores,
                                  const std::filesystem::path& root = "/");

/// How much data so many of this process's threads can keep in cache between them.
int64_t cache_bytes_for(int threads);

}  // namespace jagbench::cpu

#pragma once

#include <string>
#include <vector>

namespace jagbench {

/// In place of a file: the backends that are written over PyTorch, which come with the program.
inline constexpr const char* kPeers = "peers";

/// Of a backend's or an op's `plugin`, which is empty for a built-in one.
inline bool is_users(const std::string& file) { return !file.empty() && file != kPeers; }

struct Plugin {
  std::string file;  ///< Absolute, or kPeers.
  /// Of the file when the command began. A worker refuses one that has changed since.
  std::string digest{};

  bool is_python() const { return file == kPeers || file.ends_with(".py"); }
  bool operator<(const Plugin& other) const { return file < other.file; }
  bool operator==(const Plugin& other) const = default;
};

/// What a worker loads, and so which backends share a process. Empty for the built-in ones.
using PluginSet = std::vector<Plugin>;

/// Refuses a file that cannot be read.
std::string digest_of_file(const std::string& path);

}  // namespace jagbench

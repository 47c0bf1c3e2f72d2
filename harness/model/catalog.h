#pragma once

#include <string_view>
#include <vector>

#include <string>
#include "impl/backends/backend.h"
#include "impl/core/named.h"
#include "suites/cases/input_spec.h"
#include "suites/reference/reference.h"

namespace jagbench {

/// In place of a file: the backends that are written over PyTorch, which come with the program.
inline constexpr const char* kPeers = "peers";
/// In place of a file, before its name: a peer that is an inference engine. Each has a worker of
/// its own, since it has a pool of threads of its own.
inline constexpr const char* kEnginePrefix = "peers:";

/// These take a backend's or an op's `plugin`, which is empty for a built-in one.
inline bool is_engine(const std::string& file) { return file.starts_with(kEnginePrefix); }
inline bool is_peers(const std::string& file) { return file == kPeers || is_engine(file); }
inline bool is_users(const std::string& file) { return !file.empty() && !is_peers(file); }

struct Plugin {
  std::string file;  ///< Absolute, or one for which `is_peers`.
  /// Of the file when the command began. A worker refuses one that has changed since.
  std::string digest{};

  bool is_python() const { return is_peers(file) || file.ends_with(".py"); }
  bool operator<(const Plugin& other) const { return file < other.file; }
  bool operator==(const Plugin& other) const = default;
};

/// What a worker loads, and so which backends share a process. Empty for the built-in ones.
using PluginSet = std::vector<Plugin>;

/// Refuses a file that cannot be read.
std::string digest_of_file(const std::string& path);

/// The ops and backends that a process offers. The harness reaches them only through this, so an
/// added entry appears in every command. Problems point into it: add nothing once it is in use.
struct Catalog {
  std::vector<Op> ops = builtin_ops();
  std::vector<Reference> references = builtin_references();
  std::vector<Backend> backends = builtin_backends();
  /// Only in a supervisor.
  std::vector<Plugin> plugins{};

  /// Those that run when none is named.
  std::vector<std::string> usual_backends() const {
    std::vector<std::string> names;
    for (const Backend& entry : backends) {
      if (!entry.only_if_named) names.push_back(entry.name);
    }
    return names;
  }

  const Op& op(std::string_view name) const { return get_named(ops, name, "op"); }
  const Reference& reference(std::string_view name) const {
    return get_named(references, name, "op");
  }
  const Backend& backend(std::string_view name) const {
    return get_named(backends, name, "backend");
  }

  /// Refuses what the op would.
  Problem problem(const InputSpec& input_spec) const {
    return problem_of(input_spec, op(input_spec.op), reference(input_spec.op));
  }

  /// What a worker must load to run the backend on the op.
  PluginSet plugins_for(std::string_view backend_name, std::string_view op_name) const {
    PluginSet needed = plugins;
    std::erase_if(needed, [&](const Plugin& plugin) {
      return plugin.file != backend(backend_name).plugin && plugin.file != op(op_name).plugin;
    });
    return needed;
  }
};

}  // namespace jagbench

#pragma once

#include <string_view>
#include <vector>

#include "harness/model/plugin.h"
#include "impl/backends/backend.h"
#include "impl/core/named.h"
#include "suites/reference/reference.h"

namespace jagbench {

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

  /// What a worker must load to run the backend on the op.
  PluginSet host_of(std::string_view backend_name, std::string_view op_name) const {
    PluginSet host = plugins;
    std::erase_if(host, [&](const Plugin& plugin) {
      return plugin.file != backend(backend_name).plugin && plugin.file != op(op_name).plugin;
    });
    return host;
  }
};

}  // namespace jagbench

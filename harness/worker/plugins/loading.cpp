#include "harness/worker/plugins/loading.h"

#include "harness/model/declared_op.h"
#include "harness/worker/plugins/declared_oracle.h"
#include "harness/worker/plugins/interpreter.h"
#include "impl/plugins/shared_object.h"

namespace jagbench {
namespace {

/// The supervisor has decided that a plug-in may take this name.
void add_or_replace(Catalog& catalog, Backend backend, const Plugin& plugin) {
  std::erase_if(catalog.backends, [&](const Backend& other) { return other.name == backend.name; });
  catalog.backends.emplace_back(std::move(backend)).plugin = plugin.file;
}

}  // namespace

Json load_plugin(Catalog& catalog, const Plugin& plugin) {
  // Half of a run would otherwise be of another build.
  if (is_users(plugin.file) && digest_of_file(plugin.file) != plugin.digest)
    refuse("{} has changed since the command began", quote(plugin.file));
  if (plugin.is_python()) {
    Json declared = interpreter::ask({{"do", "describe"}, {"plugin", plugin.file}});
    for (const Json& op : declared.at("ops"))
      add_declared_oracles(add_declared_op(catalog, plugin.file, op, interpreter::ask), op);
    for (const Json& backend : declared.at("backends"))
      add_or_replace(catalog, python_backend(backend), plugin);
    return declared;
  }
  Json declared{{"backends", Json::array()}, {"ops", Json::array()}};
  for (const Backend& backend : load_shared_object(plugin.file)) {
    declared["backends"].push_back({{"name", backend.name},
                                    {"summary", backend.summary},
                                    {"layout", name_of(backend.layout)}});
    add_or_replace(catalog, backend, plugin);
  }
  return declared;
}

}  // namespace jagbench

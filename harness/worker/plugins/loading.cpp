#include "harness/worker/plugins/loading.h"

#include "harness/model/text/json.h"
#include "harness/worker/plugins/declared_op.h"
#include "harness/worker/plugins/interpreter.h"
#include "harness/worker/plugins/python_backend.h"
#include "impl/plugins/shared_object.h"

namespace jagbench {

Json load_plugin(Catalog& catalog, const Plugin& plugin) {
  // Half of a run would otherwise be of another build.
  if (plugin.file != kPeers && digest_of_file(plugin.file) != plugin.digest)
    refuse("{} has changed since the command began", quote(plugin.file));
  if (plugin.is_python()) {
    Json declared = interpreter::ask({{"do", "describe"}, {"plugin", plugin.file}});
    for (const Json& op : declared.at("ops"))
      add_declared_op(catalog, plugin.file, op, interpreter::ask, true);
    for (const Json& backend : declared.at("backends"))
      catalog.backends.emplace_back(python_backend(backend)).plugin = plugin.file;
    return declared;
  }
  Json declared{{"backends", Json::array()}, {"ops", Json::array()}};
  for (const Backend& backend : load_shared_object(plugin.file)) {
    declared["backends"].push_back({{"name", backend.name},
                                    {"summary", backend.summary},
                                    {"layout", name_of(backend.layout)}});
    catalog.backends.emplace_back(backend).plugin = plugin.file;
  }
  return declared;
}

}  // namespace jagbench

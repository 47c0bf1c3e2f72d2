#include "impl/core/installation.h"

#include <dlfcn.h>
#include <link.h>

namespace jagbench {
namespace {

std::filesystem::path own_file() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_file), &symbol, reinterpret_cast<void**>(&object),
          RTLD_DL_LINKMAP);
  // The loader gives the program itself no name.
  if (object == nullptr || *object->l_name == '\0')
    return std::filesystem::read_symlink("/proc/self/exe");
  return std::filesystem::weakly_canonical(object->l_name);
}

}  // namespace

const std::filesystem::path& installation_prefix() {
  static const std::filesystem::path prefix = own_file().parent_path().parent_path();
  return prefix;
}

}  // namespace jagbench

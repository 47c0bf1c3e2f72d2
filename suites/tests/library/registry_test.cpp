#include "impl/backends/backend.h"
#include "impl/core/installation.h"
#include "impl/plugins/shared_object.h"
#include "suites/reference/reference.h"
#include "suites/tests/support.h"

namespace jagbench {
namespace {

TEST(Registry, EachOpHasOneDefinitionOneReferenceAndOneCpuKernel) {
  const std::vector<std::string> names = names_of(builtin_ops());
  EXPECT_THAT(names_of(builtin_references()), testing::UnorderedElementsAreArray(names));
  std::vector<std::string> forward;
  for (const OpKernels& entry : cpu::all_kernels()) {
    EXPECT_THAT(entry.ops, testing::IsSubsetOf(names));
    if (entry.forward != nullptr) forward.insert(forward.end(), entry.ops.begin(), entry.ops.end());
  }
  EXPECT_THAT(forward, testing::UnorderedElementsAreArray(names));
  for (const Op& each : builtin_ops()) {
    EXPECT_EQ(std::ranges::count(names, each.name), 1) << each.name;
    const Reference& reference = get_named(builtin_references(), each.name, "op");
    EXPECT_EQ(each.has(Pass::backward), reference.backward != nullptr) << each.name;
  }
}

TEST(Registry, APluginsLayoutIsTheOneThatItAsksFor) {
  const std::vector<Backend> backends =
      load_shared_object(installation_prefix() / "lib" / "libplugin_layouts.so");
  ASSERT_EQ(backends.size(), 3);
  for (const Backend& backend : backends) {
    EXPECT_EQ("in-" + name_of(backend.layout), backend.name);
    EXPECT_EQ(parse_batch_layout(name_of(backend.layout)), backend.layout);
  }
}

}  // namespace
}  // namespace jagbench

#pragma once

namespace jagbench {

struct BuildInfo {
  const char* version;
  /// With a digest of any uncommitted changes; "unknown" outside a git checkout.
  const char* commit;
  const char* compiler;
  const char* type;
};

/// Defined in a source that cmake/build_info.cmake writes at every build.
const BuildInfo& build_info();

}  // namespace jagbench

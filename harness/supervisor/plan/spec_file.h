#pragma once

#include <string>
#include <vector>
#include "harness/supervisor/plan/overrides.h"

namespace jagbench {

struct SpecText {
  /// As the user gave it; a file's paths start from its folder. Empty if there is no spec.
  std::string name;
  std::string text;
};

/// `source` is a built-in sweep's name, a JSON file, or empty.
SpecText read_spec(const std::string& source);
/// The paths of the size files that a spec may name. It never refuses, and errs towards naming too
/// many, since even a spec with a mistake in it must not have its files overwritten.
std::vector<std::string> size_files_of(const SpecText& source);
/// `flags` override the spec.
Spec parse_spec(const Catalog& catalog, const SpecText& source, const Overrides& flags);
/// A built-in sweep runs the engines only if they are installed, unless a flag names them. This
/// takes the others out of `spec`, and gives a note for each.
Names drop_missing_engines(const Catalog& catalog, const SpecText& source, const Overrides& flags,
                           Spec& spec);

}  // namespace jagbench

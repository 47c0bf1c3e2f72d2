#pragma once

#include <set>
#include <string>
#include <vector>

#include "harness/model/catalog.h"
#include "harness/model/text/json.h"

namespace jagbench {

/// A sweep, with flags and defaults applied and every value checked.
struct Spec {
  /// Itself a valid spec: "name", "description", each setting that is not an axis, perhaps
  /// "exclude", and "grids", an array of objects that each hold axes, "params" and perhaps a
  /// "threshold".
  Json json;
  /// What must have an effect, or else be refused: all that the flags gave, and what the spec gave
  /// unless flags have chosen other sizes or ops.
  std::set<std::string> insisted{};
  std::set<std::string> insisted_params{};
  /// Whether the user chose the ops, and did not leave them to the default, to a built-in sweep or
  /// to a "lenient" spec. An op that the user did not choose may not suit the other axes, and that
  /// is no error.
  bool ops_named = false;
  bool heads_named = false;
  /// For each grid, the axes that the spec or a flag gave. The others hold defaults.
  std::vector<std::set<std::string>> given_axes{};

  std::vector<uint64_t> seeds() const;

  template <class T>
  T get(const char* key) const {
    return json.at(key).get<T>();
  }
};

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
/// `flags` holds parsed settings and perhaps "params", and overrides the spec.
Spec parse_spec(const Catalog& catalog, const SpecText& source, const Json& flags);
/// Both of those.
Spec load_spec(const Catalog& catalog, const std::string& source, const Json& flags);

}  // namespace jagbench

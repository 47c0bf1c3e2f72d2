#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/model/assessment.h"
#include "harness/model/catalog.h"
#include "harness/model/text/json_fwd.h"

namespace jagbench {

/// Something that a flag or a spec's key sets. Both are read through this one table.
struct Setting {
  std::string name;  ///< The spec's key. The flag has hyphens for its underscores.
  /// An axis takes a list, which may differ between grids, and multiplies the cells. Anything else
  /// is for the whole sweep.
  bool is_axis;
  std::string help;
  /// As a user would type it. Empty if there is none, or if it depends on other things.
  std::string fallback;
  /// One value, as typed, to its canonical JSON; refuses a bad one.
  std::function<Json(const Catalog&, const std::string& text)> parse;
  /// Whether its flag stands alone, and means "true".
  bool is_switch = false;

  std::string flag() const;
  /// Several seeds repeat the sweep. A single one is parsed as a value, and not as a list.
  bool takes_list() const { return is_axis || name == "seed"; }
  bool names_sources() const { return name.ends_with("sizes"); }
};

const std::vector<Setting>& settings();
std::vector<std::string> axis_names();
/// What the accuracy setting among parsed flags, or in a spec, asks for.
Accuracy least_accuracy(const Json& values);
/// The values of the dtype axis: all but the type of indices.
std::vector<std::string> data_dtype_names();

/// The values of an axis, or the single value of another setting. Each of a flag's `texts` may be a
/// comma-separated list.
Json parse_flag(const Catalog& catalog, const Setting& setting,
                const std::vector<std::string>& texts);

/// The same from a spec, where an axis is one value or an array.
Json parse_key(const Catalog& catalog, const Setting& setting, const Json& value);

/// "NAME=JSON" texts as an object. A value that is not JSON but a plain word is a string.
Json parse_param_flags(const std::vector<std::string>& texts);

}  // namespace jagbench

#include "harness/supervisor/plan/size_settings.h"

#include "harness/model/text/json.h"
#include "harness/supervisor/plan/settings.h"
#include "impl/core/named.h"

namespace jagbench {

SizeOptions size_options(const Json& values) {
  SizeOptions options{.column = values.value("column", ""),
                      .offsets = values.value("offsets", false)};
  if (values.contains("scale")) options.scale = values["scale"].get<double>();
  if (values.contains("max_length")) options.max_length = values["max_length"].get<int64_t>();
  return options;
}

std::vector<std::string> require_size_settings_used(
    const Json& values, const std::map<std::string, SizeSource>& sources) {
  std::vector<std::string> notes;
  for (const std::string name : kSizeSettings) {
    if (!values.contains(name) || values[name] == false) continue;
    const std::string rule =
        fmt::format("{} applies only to {}", get_named(settings(), name, "setting").flag(),
                    name == "column"       ? "files"
                    : name == "max_length" ? "the lengths of workloads and files"
                                           : "files of lengths");
    size_t passed_by = 0;
    for (const auto& [source_name, source] : sources) {
      if (source.heeds(name)) continue;
      notes.push_back(fmt::format("{}, and not to {}", rule, quote(source_name)));
      if (++passed_by == sources.size()) refuse("{}", notes.back());
    }
  }
  return notes;
}

}  // namespace jagbench

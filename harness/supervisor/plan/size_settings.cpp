#include "harness/supervisor/plan/size_settings.h"

#include "harness/model/text/json.h"
#include "harness/supervisor/plan/overrides.h"
#include "impl/core/named.h"

namespace jagbench {

SizeOptions size_options(const Settings& values) {
  return {values.column.value_or(""), values.scale, values.offsets.value_or(false),
          values.max_length};
}

std::vector<std::string> require_size_settings_used(
    const Settings& values, const std::map<std::string, SizeSource>& sources) {
  std::vector<std::string> notes;
  for (const std::string name : kSizeSettings) {
    const Setting& setting = get_named(settings(), name, "setting");
    if (const Json value = setting.member.get(values); value.is_null() || value == false) continue;
    const std::string rule =
        fmt::format("{} applies only to {}", setting.flag(),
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

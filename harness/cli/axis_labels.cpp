#include "harness/cli/axis_labels.h"

#include <map>
#include <set>

#include "harness/model/text/json.h"
#include "impl/core/error.h"

namespace jagbench {

std::string plain(const Json& value) {
  if (value.is_null()) return "-";
  if (value.is_number_float()) return fmt::format("{:.2g}", value.get<double>());
  return value.is_string() ? string_of(value) : dump(value);
}

std::string fill_text(const Json& record) {
  return plain(record.at(record.at("fill").is_null() ? "target_fill" : "fill"));
}

std::vector<std::string> further_axes() {
  return {"batch", "target_rows", "dim",     "heads",  "kv_heads", "kv_sizes", "dtype",  "device",
          "pass",  "layout",      "threads", "timing", "l2",       "launch",   "params", "seed"};
}

std::vector<std::string> varying(const std::vector<Json>& records, std::vector<std::string> axes) {
  std::erase_if(axes, [&](const std::string& axis) {
    const Json* first = nullptr;
    return std::ranges::all_of(records, [&](const Json& record) {
      const Json& value = record.at(axis);
      if (first == nullptr && !value.is_null()) first = &value;
      // These two are null unless they tell problems apart.
      return value.is_null() || (*first == value && axis != "kv_sizes" && axis != "params");
    });
  });
  return axes;
}

void keep_varying_params(std::vector<Json>& records) {
  std::map<std::string, const Json*> firsts;
  std::set<std::pair<std::string, std::string>> varied;
  for (const Json& record : records) {
    const Json& first = *firsts.try_emplace(record.at("op"), &record.at("params")).first->second;
    for (const auto& param : record.at("params").items()) {
      if (first.value(param.key(), Json()) != param.value())
        varied.emplace(record.at("op"), param.key());
    }
  }
  for (Json& record : records) {
    std::string text;
    for (const auto& param : record.at("params").items()) {
      if (varied.contains({record.at("op"), param.key()}))
        text += fmt::format("{}{}={}", text.empty() ? "" : " ", param.key(), dump(param.value()));
    }
    record["params"] = text.empty() ? Json() : Json(text);
  }
}

}  // namespace jagbench

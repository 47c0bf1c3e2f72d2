#include "harness/supervisor/plan/settings.h"

#include <filesystem>
#include <set>

#include "harness/model/text/json.h"
#include "harness/model/text/numbers.h"
#include "harness/model/text/text_file.h"
#include "harness/supervisor/results/machine.h"
#include "harness/supervisor/sizes/files/size_file.h"
#include "harness/worker/check/backend_instance.h"
#include "harness/worker/measure/gpu_timing.h"

namespace jagbench {
namespace {

using Parser = std::function<Json(const Catalog&, const std::string&)>;

constexpr int64_t kMostItems = 10'000'000;
constexpr double kLongestSeconds = 1e7;

Parser one_of(std::string what, std::vector<std::string> choices) {
  return [what = std::move(what), choices = std::move(choices)](const Catalog& /*catalog*/,
                                                                const std::string& text) {
    return Json(choices[choice_index(what, text, choices)]);
  };
}

Parser whole(int64_t least, int64_t most) {
  return [=](const Catalog& /*catalog*/, const std::string& text) {
    return Json(parse_whole(text, least, most));
  };
}

Parser positive(double most) {
  return [=](const Catalog& /*catalog*/, const std::string& text) {
    return Json(parse_positive(text, most));
  };
}

/// A whole number, or "all" for `all`.
Parser count_or_all(int64_t most, Json (*all)()) {
  return [=](const Catalog& /*catalog*/, const std::string& text) {
    if (text == "all") return all();
    if (!parse_number(text)) refuse("{} is not a whole number; the nearest is 'all'", quote(text));
    return Json(parse_whole(text, 1, most));
  };
}

Json parse_op(const Catalog& catalog, const std::string& text) { return catalog.op(text).name; }
Json parse_backend(const Catalog& catalog, const std::string& text) {
  return catalog.backend(text).name;
}
Json parse_device_name(const Catalog& /*catalog*/, const std::string& text) {
  // By its spelling the nearest would be the cpu.
  if (text == "gpu") refuse("unknown device 'gpu'; the nearest is 'cuda'");
  return name_of(parse_device(text));
}
Json parse_memory(const Catalog& /*catalog*/, const std::string& text) { return parse_bytes(text); }
Json parse_threshold(const Catalog& /*catalog*/, const std::string& text) {
  return format_share(parse_share(text));
}
Json parse_source(const Catalog& /*catalog*/, const std::string& text) {
  if (text.empty()) refuse("a name is empty");
  return text;
}
Json parse_switch(const Catalog& /*catalog*/, const std::string& text) {
  if (text != "true" && text != "false") refuse("expected true or false, got {}", quote(text));
  return text == "true";
}

Json parse_values(const Catalog& catalog, const Setting& setting,
                  const std::vector<std::string>& texts) {
  if (texts.empty()) refuse("there is no value");
  if (!setting.takes_list()) {
    // A height and a width are one value, however they were given.
    if (setting.name == "column" && texts.size() == 2)
      return setting.parse(catalog, texts[0] + ',' + texts[1]);
    if (texts.size() > 1) refuse("there can be only one value");
    return setting.parse(catalog, texts.front());
  }
  Json values = Json::array();
  std::set<std::string> seen;
  for (const std::string& text : texts) {
    Json value = setting.parse(catalog, text);
    if (seen.insert(dump(value)).second) values.push_back(std::move(value));
  }
  return setting.is_axis || values.size() > 1 ? values : values.front();
}

}  // namespace

std::string Setting::flag() const {
  std::string text = "--" + name;
  std::ranges::replace(text, '_', '-');
  return text;
}

std::vector<std::string> data_dtype_names() {
  std::vector<std::string> names = float_dtype_names();
  names.push_back(name_of(DType::u8));
  return names;
}

const std::vector<Setting>& settings() {
  static const std::vector<Setting> all{
      {"op", true, "Ops (default: all)", "", parse_op},
      {"backend", true, "Backends (default: the five strategies, and those of plug-ins)", "",
       parse_backend},
      {"device", true, "cpu or cuda; in check also cuda-sim", "cpu", parse_device_name},
      {"dtype", true, "f64, f32, bf16 or f16; for images u8, their default, or f32", "f32",
       one_of("dtype", data_dtype_names())},
      {"pass", true, "forward, backward, or train for both", "forward",
       one_of("pass", pass_names())},
      {"layout", true,
       "contiguous, transposed or holes; in check also packed, offset, strided, expanded",
       "contiguous", one_of("layout", layout_names())},
      {"timing", true, "op, or end-to-end: from a list of tensors and back", "op",
       one_of("timing", timing_names())},
      {"l2", true, "On cuda: warm, or cold for a flush before each call (default: warm)", "",
       one_of("l2", l2_names())},
      {"launch", true, "On cuda: stream, or graph to replay a CUDA graph (default: stream)", "",
       one_of("launch", launch_names())},
      {"sizes", true, "Generators, workloads, files, folders of images, or - for standard input",
       "lognormal", parse_source},
      {"batch", true, "Items in a batch, or all", "64",
       count_or_all(kMostItems, [] { return Json("all"); })},
      {"fill", true, "For generators: real rows over padded rows (default: near 0.5)", "",
       positive(1)},
      {"rows", true,
       "For generators: rows, pixels or elements in the whole batch (default: 128 rows an item)",
       "", whole(1, int64_t{1} << 40)},
      {"dim", true, "Elements in a row", "256", whole(1, int64_t{1} << 30)},
      {"heads", true, "For attention and encoder_layer: heads that share the dim (default: 4)", "",
       whole(1, 1 << 20)},
      {"kv_heads", true, "For attention: heads of keys and values (default: as the queries)", "",
       whole(1, 1 << 20)},
      {"kv_sizes", true,
       "For attention and bmm_nt: the second batch's sizes (default: the first's)", "",
       parse_source},
      {"threads", true, "Threads, or all. On a GPU only check takes them: above 1 means tiny tiles",
       "all", count_or_all(1024, [] { return Json(this_machine().cores); })},
      {"column", false, "A file's column of sizes, by name or number from 1; for images, two", "",
       parse_source},
      {"scale", false, "Multiply a file's numbers by this and round, as for durations", "",
       positive(1e12)},
      {"offsets", false, "A file's numbers are running totals", "", parse_switch, true},
      {"max_length", false, "Cut longer items to this length, as a tokenizer would", "",
       whole(1, kLongestItem)},
      {"seed", false, "Seed of the sizes, the values and the order of turns", "0",
       whole(0, (int64_t{1} << 53) - 1)},
      {"buckets", false, "Most buckets for bucketed", "8", whole(1, 4096)},
      {"baseline", false, "The backend that speed-ups are over", "padded", parse_backend},
      {"threshold", false, "The slowdown that gate and compare fail on (default: 5%)", "",
       parse_threshold},
      {"min_time", false, "Seconds to go on timing each problem", "0.5", positive(kLongestSeconds)},
      {"max_memory", false, "Skip cells above this, as in 2G (default: most of what is free)", "",
       parse_memory},
      {"timeout", false, "Seconds that a backend may take to answer", "300",
       positive(kLongestSeconds)},
      {"accuracy", false,
       "The least grade that a plug-in or a peer must reach: ordinary or tight (default: ordinary)",
       "", one_of("accuracy", accuracy_names())},
  };
  return all;
}

Accuracy least_accuracy(const Json& values) {
  return values.value("accuracy", "") == name_of(Accuracy::tight) ? Accuracy::tight
                                                                  : Accuracy::ordinary;
}

std::vector<std::string> axis_names() {
  std::vector<std::string> names;
  for (const Setting& setting : settings()) {
    if (setting.is_axis) names.push_back(setting.name);
  }
  return names;
}

Json parse_flag(const Catalog& catalog, const Setting& setting,
                const std::vector<std::string>& texts) {
  std::vector<std::string> values;
  for (const std::string& text : texts) {
    std::error_code error;
    // A file's name may have a comma in it.
    if (!setting.takes_list() ||
        (setting.names_sources() && std::filesystem::exists(text, error))) {
      values.push_back(text);
      continue;
    }
    for (const std::string_view value : split(text, ',')) {
      if (!values.empty() && value.size() == 3 && value[0] == '0' && value[1] != '.' &&
          parse_number(value)) {
        refuse("{}: {} has a thousands separator, but commas make lists", setting.flag(),
               quote(text));
      }
      values.emplace_back(trim(value));
    }
  }
  return with_context(setting.flag(), [&] { return parse_values(catalog, setting, values); });
}

Json parse_key(const Catalog& catalog, const Setting& setting, const Json& value) {
  std::vector<std::string> texts;
  const auto add = [&](const Json& one) {
    texts.push_back(one.is_string() ? string_of(one) : dump(one));
  };
  value.is_array() ? static_cast<void>(std::for_each(value.begin(), value.end(), add)) : add(value);
  return with_context(setting.name, [&] { return parse_values(catalog, setting, texts); });
}

Json parse_param_flags(const std::vector<std::string>& texts) {
  Json params = Json::object();
  for (const std::string& text : texts) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos) refuse("--param: {} is not NAME=JSON", quote(text));
    const std::string value = text.substr(equals + 1);
    const bool word = !value.empty() && std::isalpha(static_cast<unsigned char>(value[0])) != 0 &&
                      !Json::accept(value);
    params[text.substr(0, equals)] =
        word ? Json(value)
             : with_context("--param " + quote(text), [&] { return parse_json(value); });
  }
  with_context("--param", [&] { params_from_json(params); });
  return params;
}

}  // namespace jagbench

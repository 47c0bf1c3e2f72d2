#include "harness/results/stored_run.h"

#include <map>

#include "harness/results/run_folder.h"
#include "harness/sweep/cell.h"
#include "harness/text/text_file.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

Json read_header(const std::filesystem::path& path) {
  const std::string text = read_text_file(path);
  return with_context(printable(path.string()), [&] {
    Json header = parse_json(text);
    if (!header.is_object() || !header["format"].is_number()) refuse("it names no format");
    if (header["format"] != kResultsFormat) {
      refuse("its format is {}, and this jagbench reads format {}", dump(header["format"]),
             kResultsFormat);
    }
    return header;
  });
}

void require_result(const Json& record) {
  if (!record.is_object()) refuse("this is not a result");
  const auto require = [&](const char* key, const char* kind, const auto& holds) {
    if (!holds(record.value(key, Json()))) refuse("{} is not {}", key, kind);
  };
  for (const char* key : {"id", "op", "backend", "status"})
    require(key, "text", [](const Json& value) { return value.is_string(); });
  choice_index("status", string_of(record["status"]), status_names());
  for (const char* key : {"reason", "memory_method"})
    require(key, "text", [](const Json& value) { return value.is_string() || value.is_null(); });
  require("params", "an object",
          [](const Json& value) { return value.is_object() || value.is_null(); });
  if (record["status"] != "ok") return;
  const auto is_positive = [](const Json& value) { return value.is_number() && value > 0; };
  const auto is_count = [](const Json& value) {
    return value.is_number() && value >= 0 && value < 0x1p62;
  };
  require("time_ns", "a number above 0", is_positive);
  require("peak_bytes", "a count", is_count);
  require("launches", "a count",
          [&](const Json& value) { return value.is_null() || is_count(value); });
  for (const char* key :
       {"time_low_ns", "time_high_ns", "ceiling_gb_per_s", "ceiling_gflop_per_s", "threshold"})
    require(key, "a number above 0",
            [&](const Json& value) { return value.is_null() || is_positive(value); });
}

}  // namespace

StoredRun read_run(const std::filesystem::path& folder) {
  StoredRun run{read_header(folder / kHeaderFile), {}};
  const std::string name = printable((folder / kResultsFile).string());
  const std::string text = read_text_file(folder / kResultsFile);
  const std::vector<std::string_view> lines = split(text, '\n');
  std::map<std::string, size_t> positions;
  for (size_t number = 1; number <= lines.size(); ++number) {
    const std::string_view line = trim(lines[number - 1]);
    if (line.empty()) continue;
    if (number == lines.size() && !Json::accept(line)) {
      run.warnings.push_back(fmt::format("{}: its last line was cut short, and is left out", name));
      continue;
    }
    with_context(fmt::format("{}, line {}", name, number), [&] {
      Json record = parse_json(line);
      require_result(record);
      const auto [position, is_new] = positions.try_emplace(record["id"], run.records.size());
      if (is_new) return run.records.push_back(std::move(record));
      run.records[position->second] = std::move(record);
      run.warnings.push_back(
          fmt::format("{}, line {}: it replaces an earlier result of its cell", name, number));
    });
  }
  if (run.records.empty()) refuse("{} holds no cell", name);
  return run;
}

}  // namespace jagbench

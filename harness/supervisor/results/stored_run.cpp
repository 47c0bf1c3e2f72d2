#include "harness/supervisor/results/stored_run.h"

#include <map>
#include <set>

#include "harness/model/cell.h"
#include "harness/model/text/text_file.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

/// Whatever their order, and wherever their files were.
std::set<std::string> plugin_builds(const Json& header) {
  std::set<std::string> builds;
  for (Json plugin : header.value("plugins", Json::array())) {
    // Older headers do not list the ops, and the digest covers them anyway.
    for (const char* key : {"file", "ops"}) {
      if (plugin.is_object()) plugin.erase(key);
    }
    builds.insert(dump(plugin));
  }
  return builds;
}

/// Null if the header lacks it, or is damaged on the way there.
Json value_at(const Json& header, std::string_view path) {
  const Json* value = &header;
  for (const std::string_view key : split(path, '.')) {
    const auto found = value->find(std::string(key));
    if (found == value->end()) return {};
    value = &*found;
  }
  return *value;
}

/// A run that lists none has only the host that began it.
std::set<std::string> hosts_of(const Json& header) {
  std::set<std::string> hosts;
  const auto add = [&](const Json& host) {
    if (host.is_string()) hosts.insert(string_of(host));
  };
  add(value_at(header, "machine.host"));
  for (const Json& host : value_at(header, "hosts")) add(host);
  return hosts;
}

/// The digest of the sweep that the run is, or is a shard of.
Json whole_plan(const Json& header) {
  return value_at(header, header.contains("shard") ? "shard.sweep_plan" : "plan");
}

}  // namespace

void require_result(const Json& record) {
  if (!record.is_object()) refuse("this is not a result");
  const auto require = [&](const char* key, const char* kind, const auto& holds) {
    if (!holds(record.value(key, Json()))) refuse("{} is not {}", key, kind);
  };
  for (const char* key : {"id", "op", "backend", "status"})
    require(key, "text", [](const Json& value) { return value.is_string(); });
  parse_status(string_of(record["status"]));
  for (const char* key : {"reason", "memory_method", "sizes"})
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

Json read_header(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / kHeaderFile;
  const std::string text = read_text_file(path);
  return with_context(printable(path.string()), [&] {
    Json header = parse_json(text);
    if (!header.is_object() || !header["format"].is_number()) refuse("it names no format");
    if (header["format"] != kResultsFormat) {
      refuse("its format is {}, and this jagbench reads format {}{}", dump(header["format"]),
             kResultsFormat, header["format"] > kResultsFormat ? "; use a newer jagbench" : "");
    }
    return header;
  });
}

StoredRun read_run_so_far(const std::filesystem::path& folder) {
  StoredRun run{read_header(folder), {}};
  std::error_code error;
  if (!std::filesystem::exists(folder / kResultsFile, error) && !error) return run;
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
  return run;
}

StoredRun read_run(const std::filesystem::path& folder) {
  StoredRun run = read_run_so_far(folder);
  if (run.records.empty()) refuse("{} holds no cell", printable((folder / kResultsFile).string()));
  return run;
}

std::optional<std::string> what_differs(const Json& one, const Json& other) {
  const auto differs = [&](const char* path) {
    return value_at(one, path) != value_at(other, path);
  };
  const auto with_values = [&](const char* what, const char* path) {
    return fmt::format("{} ({} is {}, not {})", what, path, dump(value_at(one, path)),
                       dump(value_at(other, path)));
  };
  for (const char* path : {"machine.cpu", "machine.simd", "machine.cache_bytes"}) {
    if (differs(path)) return with_values("another machine", path);
  }
  if (differs("plan") && whole_plan(one) == whole_plan(other)) {
    return one.contains("shard")
               ? fmt::format("shard {}/{} of this sweep", dump(value_at(one, "shard.index")),
                             dump(value_at(one, "shard.count")))
               : "this whole sweep, and not of one shard";
  }
  if (differs("plan")) {
    // With --threads all, the cores are part of the plan.
    return differs("machine.cores")
               ? with_values("another sweep, or of another machine", "machine.cores")
               : "another sweep, or of other sizes";
  }
  if (differs("machine.card.name")) return with_values("another GPU", "machine.card.name");
  for (const char* path : {"build.version", "build.commit", "build.compiler", "build.type"}) {
    if (differs(path)) return with_values("another build", path);
  }
  return which_plugin_differs(one, other);
}

std::optional<std::string> which_plugin_differs(const Json& one, const Json& other) {
  if (plugin_builds(one) == plugin_builds(other)) return std::nullopt;
  return "another build of a plug-in, or of its framework";
}

Json setting_of(const Json& header, const char* name) {
  return value_at(header, std::string("spec.") + name);
}

void add_hosts(const Json& from, Json& to) {
  std::set<std::string> hosts = hosts_of(to);
  hosts.merge(hosts_of(from));
  if (hosts.size() > 1) to["hosts"] = hosts;
}

bool is_worth_retrying(const Json& record) {
  return record["status"] == "crashed" || record["status"] == "timeout" ||
         record.contains("needed_bytes");
}

}  // namespace jagbench

#include "harness/supervisor/results/stored_run.h"

#include <map>

#include <cstring>
#include <fstream>
#include "harness/model/text/text_file.h"
#include "harness/model/text/text_stream.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

/// Whatever their order, and wherever their files were.
std::set<std::string> plugin_builds(const Json& header) {
  std::set<std::string> builds;
  for (Json plugin : header.value("plugins", Json::array())) {
    // The digest covers the ops, which not every header lists.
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

/// Visits each line with its number, and whether it is a last one that lacks its newline.
void for_each_line(
    const std::filesystem::path& path,
    const std::function<void(std::string_view line, size_t number, bool unfinished)>& visit) {
  const std::string context = "cannot read " + quote(path.string());
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) refuse("{}: {}", context, std::strerror(errno));
  // A power cut can leave zeros in place of the last write. A single one is part of UTF-16's
  // newline.
  const std::streamoff size = file.tellg();
  std::streamoff end = size;
  while (end > 0 && file.seekg(end - 1).peek() == 0) --end;
  const bool unfinished = end > 0 && file.peek() != '\n';
  std::streamoff left = size - end > 1 ? end : size;
  file.seekg(0);
  TextStream text([&](char* buffer, size_t most) {
    if (!file.read(buffer, std::min(left, static_cast<std::streamoff>(most))))
      refuse("{}", std::strerror(errno));
    left -= file.gcount();
    return static_cast<size_t>(file.gcount());
  });
  for (std::string_view view; with_context(context, [&] { return text.next_line(view); });) {
    const std::string line(view);
    visit(line, static_cast<size_t>(text.line_number()), unfinished && text.peek(1).empty());
  }
}

/// The digest of the sweep that the run is, or is a shard of.
Json whole_plan(const Json& header) {
  return value_at(header, header.contains("shard") ? "shard.sweep_plan" : "plan");
}

}  // namespace

Json read_header(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / kHeaderFile;
  std::error_code error;
  if (!std::filesystem::exists(folder, error) && !error)
    refuse("no such folder: {}", printable(folder.string()));
  if (!std::filesystem::exists(path, error) && !error)
    refuse("no {} in {}; give the --out folder of a sweep", kHeaderFile,
           printable(folder.string()));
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

RunReader::RunReader(const std::filesystem::path& folder, Hosts hosts)
    : path_(folder / kResultsFile), header_(read_header(folder)), like_hosts_(hosts_of(header_)) {
  std::error_code error;
  if (!std::filesystem::exists(path_, error) && !error) return;
  const std::string name = printable(path_.string());
  std::map<std::string, std::map<std::string, size_t>> last_lines;
  std::vector<size_t> repeats;
  uintmax_t plain_bytes = 0;
  for_each_line(path_, [&](std::string_view line, size_t number, bool unfinished) {
    plain_bytes += line.size() + 1;
    can_be_appended_to_ = !unfinished;
    if (trim(line).empty()) return;
    if (unfinished && !Json::accept(line))
      return warnings_.push_back(
          fmt::format("{}: its last line was cut short, and is left out", name));
    const StoredResult result = parse(line, number);
    auto& by_machine = last_lines[result.id];
    if (!by_machine.insert_or_assign(result.machine, number).second) repeats.push_back(number);
    if (hosts == Hosts::one_a_cell && by_machine.size() > 1) {
      refuse(
          "{}, line {}: the run has this cell from both {} and {}; keep each host's run in its own "
          "folder",
          name, number, quote(by_machine.begin()->first), quote(by_machine.rbegin()->first));
    }
  });
  can_be_appended_to_ &= plain_bytes == std::filesystem::file_size(path_, error);
  for (const auto& cell : last_lines) {
    for (const auto& [machine, number] : cell.second) standing_.insert(number);
  }
  if (repeats.empty()) return;
  warnings_.push_back(
      fmt::format("{}, line {}{}: it replaces an earlier result of its cell", name, repeats.front(),
                  repeats.size() > 1 ? fmt::format(" (and {} more)", repeats.size() - 1) : ""));
}

StoredResult RunReader::parse(std::string_view line, size_t number) const {
  StoredResult result;
  with_context(fmt::format("{}, line {}", printable(path_.string()), number), [&] {
    result.line = parse_json(line);
    from_json(result.line, result);
  });
  const Json first_host = value_at(header_, "machine.host");
  result.machine = like_hosts_.contains(result.host) && first_host.is_string()
                       ? string_of(first_host)
                       : result.host;
  return result;
}

void RunReader::for_each(const ResultVisitor& visit) const {
  if (standing_.empty()) return;
  for_each_line(path_, [&](std::string_view line, size_t number, bool /*unfinished*/) {
    if (standing_.contains(number)) visit(parse(line, number));
  });
}

StoredRun read_run(const std::filesystem::path& folder, Hosts hosts) {
  const RunReader reader(folder, hosts);
  StoredRun run{reader.header(), {}, reader.warnings()};
  reader.for_each([&](const StoredResult& result) { run.results.push_back(result); });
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

Settings settings_of(const Json& header) {
  return with_context("the run's spec", [&] { return settings_in(value_at(header, "spec")); });
}

void add_hosts(const Json& from, Json& to) {
  std::set<std::string> hosts = hosts_of(to);
  hosts.merge(hosts_of(from));
  if (hosts.size() > 1) to["hosts"] = hosts;
}

}  // namespace jagbench

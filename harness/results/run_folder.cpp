#include "harness/results/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <fstream>
#include <set>

#include "harness/text/json.h"
#include "harness/text/text_file.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_path(const fs::path& path, const std::string& cause) {
  refuse("cannot write {}: {}", quote(path.string()), cause);
}

/// Whatever their order, and wherever their files were.
std::set<std::string> plugin_builds(const Json& header) {
  std::set<std::string> builds;
  for (Json plugin : header.value("plugins", Json::array())) {
    if (plugin.is_object()) plugin.erase("file");
    builds.insert(dump(plugin));
  }
  return builds;
}

}  // namespace

RunFolder::Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

void RunFolder::Descriptor::open(const fs::path& path, int flags) {
  path_ = path;
  number_ = ::open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (number_ < 0) refuse_path(path, std::strerror(errno));
}

void RunFolder::Descriptor::write(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t count = ::write(number_, text.data(), text.size());
    if (count < 0 && errno != EINTR) refuse_path(path_, std::strerror(errno));
    text.remove_prefix(static_cast<size_t>(std::max<ssize_t>(count, 0)));
  }
}

RunFolder::RunFolder(fs::path folder, const Json& header) : folder_(std::move(folder)) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) refuse_path(folder_, error.message());
  lock_.open(folder_, O_RDONLY | O_DIRECTORY);
  // Other errors mean a file system without locks, which is no reason to refuse.
  if (flock(lock_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    refuse("another sweep is writing to {}", quote(folder_.string()));
  }
  fs::exists(folder_ / kHeaderFile, error) ? take_up(header) : start(header);

  const uintmax_t whole_lines = read_records([](const Json& /*record*/) {});
  results_.open(folder_ / kResultsFile, O_WRONLY | O_CREAT | O_APPEND);
  // Drops the half of a line that an interrupted write left; its cell is measured again.
  fs::resize_file(folder_ / kResultsFile, whole_lines, error);
  if (error) refuse_path(folder_ / kResultsFile, error.message());
}

void RunFolder::start(const Json& header) const {
  std::error_code error;
  if (fs::exists(folder_ / kResultsFile, error)) {
    refuse("{} has {} but no {}; choose another --out", quote(folder_.string()), kResultsFile,
           kHeaderFile);
  }
  write_header(header);
}

void RunFolder::write_header(const Json& header) const {
  std::error_code error;
  const fs::path draft = folder_ / ".run.json.new";
  Descriptor file;
  file.open(draft, O_WRONLY | O_CREAT | O_TRUNC);
  file.write(dump(header, 2) + '\n');
  fsync(file.number());
  fs::rename(draft, folder_ / kHeaderFile, error);
  if (error) refuse_path(folder_ / kHeaderFile, error.message());
}

void RunFolder::take_up(const Json& header) const {
  const fs::path path = folder_ / kHeaderFile;
  const std::string text = read_text_file(path);
  const Json stored = with_context(printable(path.string()), [&] { return parse_json(text); });
  const auto require_same = [&](const char* pointer, const char* what) {
    const Json::json_pointer place(pointer);
    if (stored.is_object() && stored.value(place, Json()) == header.value(place, Json())) return;
    refuse("{} holds a run of {}; choose another --out", quote(folder_.string()), what);
  };
  require_same("/format", "another format");
  require_same("/plan", "another sweep, or of other sizes");
  for (const char* key : {"/build/version", "/build/commit", "/build/compiler", "/build/type"}) {
    require_same(key, "another build");
  }
  for (const char* key : {"/machine/cpu", "/machine/simd"}) require_same(key, "another machine");
  require_same("/machine/card/name", "another card");
  if (plugin_builds(stored) != plugin_builds(header)) {
    refuse(
        "{} holds a run of another build of a plug-in, or of its framework; choose another --out",
        quote(folder_.string()));
  }

  // A limit may change until it has stopped a cell, which would then stand as if the new one had.
  read_records([&](const Json& record) {
    if (record.contains("needed_bytes")) require_same("/spec/max_memory", "another --max-memory");
    if (record["status"] == "timeout") require_same("/spec/timeout", "another --timeout");
  });
  Json updated = stored;
  for (const char* limit : {"max_memory", "timeout"}) {
    updated["spec"].merge_patch({{limit, header["spec"].value(limit, Json())}});
  }
  if (updated != stored) write_header(updated);
}

uintmax_t RunFolder::read_records(const std::function<void(const Json&)>& visit) const {
  const fs::path path = folder_ / kResultsFile;
  std::ifstream stream(path);
  std::error_code error;
  if (!stream && fs::exists(path, error)) refuse("cannot read {}", quote(path.string()));
  uintmax_t bytes = 0;
  size_t number = 0;
  for (std::string line; std::getline(stream, line) && !stream.eof(); bytes += line.size() + 1) {
    ++number;
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    const Json record = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    const auto has_text = [&](const char* key) {
      return record.contains(key) && record[key].is_string();
    };
    if (!std::ranges::all_of(std::array{"id", "problem", "op", "backend", "status"}, has_text)) {
      refuse("{}, line {}: this is not a result", printable(path.string()), number);
    }
    visit(record);
  }
  return bytes;
}

void RunFolder::for_each_record(const std::function<void(const Json&)>& visit) const {
  read_records(visit);
}

void RunFolder::append(const std::vector<Json>& records) {
  std::string lines;
  for (const Json& record : records) lines += dump(record) + '\n';
  results_.write(lines);
}

}  // namespace jagbench

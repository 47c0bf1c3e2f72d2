#include "harness/supervisor/results/run_folder.h"

#include <fcntl.h>

#include "harness/supervisor/results/stored_run.h"
#include "impl/core/error.h"

namespace jagbench {

namespace fs = std::filesystem;

RunFolder::RunFolder(fs::path folder, const Json& header)
    : folder_(std::move(folder)), directory_(open_folder(folder_)) {
  lock(directory_);
  std::error_code error;
  const bool has_results = fs::exists(folder_ / kResultsFile, error);
  if (has_results) open_results();
  if (fs::exists(folder_ / kHeaderFile, error)) {
    header_ = read_header(folder_);
    if (const auto other = what_differs(header_, header))
      refuse("{} holds a run of {}; choose another --out", quote(folder_.string()), *other);
  } else if (has_results) {
    refuse("{} has {} but no {}; choose another --out", quote(folder_.string()), kResultsFile,
           kHeaderFile);
  } else {
    update_header(header);
  }
  if (!has_results) open_results();
  const RunReader reader = read();
  bytes_ = reader.whole_bytes();
  ends_its_line_ = reader.ends_its_line();
}

void RunFolder::lock(const OpenFile& file) const {
  if (!file.try_lock()) refuse("another sweep is writing to {}", quote(folder_.string()));
}

void RunFolder::open_results() {
  results_.emplace(folder_ / kResultsFile, O_WRONLY | O_CREAT | O_APPEND);
  // NFS shares a lock among its clients only for a file that is open for writing.
  lock(*results_);
}

void RunFolder::update_header(const Json& header) {
  if (header == header_) return;
  replace_file(folder_ / kHeaderFile, dump(header, 2) + '\n');
  header_ = header;
}

void RunFolder::append(const std::vector<Result>& results) {
  std::string lines = ends_its_line_ ? "" : "\n";
  for (const Result& result : results) lines += dump(result) + '\n';
  // Drops the half of a line that an interrupted write left; its cell has been measured again.
  results_->truncate(bytes_);
  try {
    results_->write(lines);
    results_->sync();
  } catch (const InputError&) {
    results_->truncate(bytes_);
    throw;
  }
  bytes_ += lines.size();
  ends_its_line_ = true;
}

void RunFolder::replace_results(const std::function<void(const LineSink&)>& produce) {
  uintmax_t bytes = 0;
  replace_file(folder_ / kResultsFile, [&](const OpenFile& draft) {
    produce([&](const Json& record) {
      const std::string line = dump(record) + '\n';
      draft.write(line);
      bytes += line.size();
    });
  });
  bytes_ = bytes;
  ends_its_line_ = true;
  open_results();
}

}  // namespace jagbench

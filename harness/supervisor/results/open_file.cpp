#include "harness/supervisor/results/open_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>

#include "impl/core/error.h"

namespace jagbench {

namespace fs = std::filesystem;

namespace {

[[noreturn]] void refuse_path(const fs::path& path, const std::string& cause) {
  refuse("cannot write {}: {}", quote(path.string()), cause);
}

}  // namespace

OpenFile::OpenFile(fs::path path, int flags)
    : path_(std::move(path)), number_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (number_ < 0) refuse_path(path_, std::strerror(errno));
}

OpenFile::~OpenFile() { close(number_); }

bool OpenFile::try_lock() const {
  return flock(number_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void OpenFile::write(std::string_view text) const {
  while (!text.empty()) {
    const ssize_t count = ::write(number_, text.data(), text.size());
    if (count < 0 && errno != EINTR) refuse_path(path_, std::strerror(errno));
    text.remove_prefix(static_cast<size_t>(std::max<ssize_t>(count, 0)));
  }
}

void OpenFile::truncate(uintmax_t bytes) const {
  const auto size = static_cast<off_t>(bytes);
  if (lseek(number_, 0, SEEK_END) > size && ftruncate(number_, size) != 0)
    refuse_path(path_, std::strerror(errno));
}

void OpenFile::sync() const {
  // Some file systems cannot.
  if (fdatasync(number_) != 0 && errno != EINVAL && errno != ENOSYS && errno != EOPNOTSUPP)
    refuse_path(path_, std::strerror(errno));
}

OpenFile open_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) refuse_path(path, error.message());
  return {path, O_RDONLY | O_DIRECTORY};
}

void replace_file(const fs::path& path, const std::function<void(const OpenFile&)>& fill) {
  const fs::path draft = path.parent_path() / fmt::format(".{}.new", path.filename().string());
  std::error_code error;
  try {
    const OpenFile file(draft, O_WRONLY | O_CREAT | O_TRUNC);
    fill(file);
    file.sync();
  } catch (const InputError&) {
    fs::remove(draft, error);
    throw;
  }
  fs::rename(draft, path, error);
  if (error) refuse_path(path, error.message());
}

void replace_file(const fs::path& path, std::string_view text) {
  replace_file(path, [&](const OpenFile& draft) { draft.write(text); });
}

}  // namespace jagbench

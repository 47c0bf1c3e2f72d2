#include "harness/supervisor/sizes/files/byte_stream.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>

#include "harness/supervisor/sizes/files/size_file.h"
#include "impl/core/error.h"

namespace jagbench {
namespace {

constexpr int64_t kMostBytes = int64_t{64} << 30;
/// A bomb unpacks to a thousand times its size, and would take minutes to reach kMostBytes. Small
/// files of equal sizes do so too, and are let through.
constexpr int64_t kMostExpansion = 500;
constexpr int64_t kFreelyUnpackedBytes = int64_t{256} << 20;

void require_within_limit(int64_t bytes) {
  if (bytes > kMostBytes) refuse("it holds more than {} GiB", kMostBytes >> 30);
}

}  // namespace

ByteStream::ByteStream(const std::string& path) : file_(nullptr, gzclose) {
  const int descriptor = is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                 : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) refuse("cannot read it: {}", std::strerror(errno));
  file_.reset(gzdopen(descriptor, "rb"));
  if (!file_) throw std::bad_alloc();
  gzbuffer(file_.get(), 1U << 16);
  struct stat status {};
  if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) stored_size_ = status.st_size;
  require_within_limit(stored_size_);
  start_.resize(16);
  start_.resize(read_file(start_.data(), start_.size()));
}

size_t ByteStream::read(char* buffer, size_t size) {
  const size_t early = start_.copy(buffer, size, start_given_);
  start_given_ += early;
  return early + read_file(buffer + early, size - early);
}

size_t ByteStream::read_file(char* buffer, size_t size) {
  const int count = gzread(file_.get(), buffer, static_cast<unsigned>(size));
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) refuse("cannot read it: {}", std::strerror(errno));
  if (status == Z_BUF_ERROR) refuse("its gzip data is cut short");
  if (count < 0) refuse("its gzip data is damaged");
  bytes_read_ += count;
  require_within_limit(bytes_read_);
  if (bytes_read_ > kFreelyUnpackedBytes && gzdirect(file_.get()) == 0) {
    // A pipe has no offset, and only the other limits.
    const int64_t packed = gzoffset(file_.get());
    if (packed > 0 && bytes_read_ > kMostExpansion * packed)
      refuse("it unpacks to more than {} times its size", kMostExpansion);
  }
  return static_cast<size_t>(count);
}

}  // namespace jagbench
